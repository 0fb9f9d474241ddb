"""Carrying out a plan. Whatever fails, doing it again completes it and repeats nothing."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from impanel.domain.calls import CallRecord
from impanel.domain.review import Subject
from impanel.forges.base import Forge, find_posted
from impanel.forges.model import (
    Check,
    CheckState,
    Comment,
    Denied,
    ForgeError,
    Item,
    PullRequest,
    Refused,
)
from impanel.pulls import comments
from impanel.pulls.plan import OwnComments, PostOptions, PostPlan
from impanel.pulls.state import SUMMARY, PullState, unreviewed

Note = Callable[[str], None]

_NO_REVIEW = "No review has been posted yet."


def read_own_comments(forge: Forge, item: Item) -> OwnComments:
    comments = tuple(forge.own_comments(item))
    try:
        threads = forge.own_threads(item) if isinstance(item, PullRequest) and forge.me else []
    except Refused as refusal:
        if refusal.status != 404:  # the comments were there, so only this endpoint is not
            raise
        threads = []
    return OwnComments(comments, tuple(threads))


def warn_of_loss(board: OwnComments, note: Note) -> None:
    if board.record and board.record.lost:
        note(f"{board.record.lost}. Only a whole review or an override can pass the check.")


def require_token(forge: Forge, item: Item | None, posting: PostOptions) -> None:
    if posting.any and not posting.dry_run and forge.api.credential is None:
        raise forge.api.no_token(forge.need_to_comment(item))


def check_permissions(
    forge: Forge, item: Item, posting: PostOptions, note: Note, *, pending: bool = False
) -> None:
    """Raise `Denied`, naming the permission, unless the token can post what is asked.

    No forge tells what a token may do, so the test is the first write: a line in the summary that
    says that a review has begun. A forge that is merely down stops nothing: the report can wait.
    """
    require_token(forge, item, posting)
    if posting.dry_run:
        return
    try:
        if posting.labels and not forge.can_label():
            raise Denied(f"to set labels, the token needs {forge.needs.label}", 403)
        if posting.inline and isinstance(item, PullRequest):
            forge.check_review_permission(item)
        if posting.comments:
            at = f"commit {item.head[:7]}" if isinstance(item, PullRequest) else "this issue"
            show_progress(forge, item, f"The jury is reading {at}.")
        if pending and posting.reports and isinstance(item, PullRequest):
            with _optional("No status will be set", note):
                forge.set_check(Check(item.head, CheckState.PENDING, "The jury is out"), item.url)
    except Denied:
        raise
    except ForgeError as error:
        note(f"The permissions could not be checked: {error}")


def check_may_comment(forge: Forge, item: Item, board: OwnComments) -> None:
    """By writing the summary as it is, or an empty one in which the spend will be kept."""
    text = board.summary.body if board.summary else comments.with_progress(None, _NO_REVIEW)
    _put(forge, item, board, text, even_if_same=True)


def show_progress(forge: Forge, item: Item, progress: str) -> None:
    board = OwnComments(
        tuple(forge.own_comments(item))
    )  # afresh: someone may have dismissed a finding
    text = comments.with_progress(board.summary.body if board.summary else None, progress)
    _put(forge, item, board, text, even_if_same=True)


def show_spend(
    forge: Forge, pull: PullRequest, run: str, calls: Sequence[CallRecord], progress: str = ""
) -> None:
    """Count calls that led to no verdict, such as those of a cancelled run, towards the limit."""
    board = OwnComments(tuple(forge.own_comments(pull)))
    text = board.summary.body if board.summary else None
    record = board.record or PullState(unreviewed(Subject("")))
    if (charged := record.charged(run, calls)) != record:
        text = comments.with_record(text, charged)
    if progress:
        text = comments.with_progress(text, progress)
    if text:
        _put(forge, pull, board, text)


def apply_plan(forge: Forge, item: Item, board: OwnComments, plan: PostPlan, note: Note) -> None:
    """The summary goes first: it holds every finding, and with it nothing is paid for again."""
    posted = [_put(forge, item, board, text) for text in plan.comments]
    # Two runs that began together have each made a summary.
    for extra in [it for it in board.comments if it.body.startswith(SUMMARY)][1:] if posted else ():
        with _optional("A second summary could not be removed", note):
            forge.delete_comment(item, extra)
    for check in plan.checks:
        with _optional("No status was set", note):
            forge.set_check(check, (posted[0].url if posted else "") or item.url)
    if isinstance(item, PullRequest):
        _update_threads(forge, item, plan, note)
    if plan.add_labels or plan.remove_labels:
        forge.set_labels(item, plan.add_labels, plan.remove_labels)


def _update_threads(forge: Forge, pull: PullRequest, plan: PostPlan, note: Note) -> None:
    if plan.review:
        try:
            forge.add_review(pull, plan.review)
        except Denied:
            raise
        except Refused as refusal:
            note(f"Some findings stand in the summary alone: {refusal}")
    if plan.settled:
        with _optional("Threads were marked as settled, but not resolved", note):
            forge.resolve_threads(pull, [thread for thread, _ in plan.settled])
    for thread, text in plan.settled:  # last, since its marker says that nothing is left to do
        forge.edit_thread(pull, thread, text)
    if plan.withdraw:
        with _optional("Our earlier request for changes still stands", note):
            forge.withdraw_change_requests(pull, comments.REVIEW)


def _put(
    forge: Forge, item: Item, board: OwnComments, text: str, *, even_if_same: bool = False
) -> Comment:
    existing = board.summary if text.startswith(SUMMARY) else find_posted(board.comments, text)
    if existing is None:
        return forge.add_comment(item, text)
    if even_if_same or existing.body.replace("\r\n", "\n").strip() != text:
        forge.edit_comment(item, existing, text)
    return replace(existing, body=text)


@contextmanager
def _optional(consequence: str, note: Note) -> Iterator[None]:
    """A refusal costs a note. A forge that is down still fails the posting, to be resumed."""
    try:
        yield
    except Refused as refusal:
        note(f"{consequence}: {refusal}")
