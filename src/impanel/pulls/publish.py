"""What changes a pull request's verdict without a model: people's decisions, and stored reports."""

from dataclasses import replace

from impanel.change import Change, redact
from impanel.config import detected_config
from impanel.domain.errors import ExitCode, InputError
from impanel.domain.findings import Status
from impanel.domain.review import Review
from impanel.forges import Forge
from impanel.pipeline.resolve import merge_base_of
from impanel.pulls.anchors import PullCode
from impanel.pulls.change import label_of, read_pull
from impanel.pulls.commands import Command, Verb, dismissed, overridden
from impanel.pulls.options import Delivery, Errand
from impanel.pulls.plan import PostOptions, plan_issue, plan_posts
from impanel.pulls.posting import Note, apply_plan, read_own_comments, require_token, warn_of_loss
from impanel.pulls.review import planned
from impanel.pulls.state import PullState, is_conclusive
from impanel.pulls.tracking import carry_over, in_doubt


def require_write_access(forge: Forge, login: str) -> None:
    if not forge.can_write(login):
        raise InputError(f"{login} has no write access to {forge.repository}, so nothing was done")


def record_decision(forge: Forge, number: int, command: Command, by: str, note: Note) -> PullState:
    """Dismiss a finding or override the check, in the name of someone with write access."""
    posting = PostOptions(summary=True)
    require_token(forge, None, posting)
    require_write_access(forge, by)
    pull = forge.pull(number)
    board, reason = read_own_comments(forge, pull), redact(command.text)
    warn_of_loss(board, note)
    record = board.remembered(board.record.review) if board.record else None
    if command.verb is Verb.DISMISS:
        record = dismissed(record, command.finding, by, reason)
    else:
        record = overridden(record, pull, label_of(forge, pull), by, reason)
    apply_plan(forge, pull, board, plan_posts(forge, pull, board, record, posting), note)
    return record


def publish(forge: Forge, number: int, review: Review, errand: Errand) -> Delivery:
    """Post a review that another job made. The pull request's code is only read as git objects."""
    require_token(forge, None, errand.posting)
    if review.conduct.mode == "issue":
        issue = forge.issue(number)
        plan = plan_issue(review, errand.posting)
        if not errand.posting.dry_run:
            apply_plan(forge, issue, read_own_comments(forge, issue), plan, errand.warn)
        return Delivery(review, plan)
    pull = forge.pull(number)
    head = review.subject.head_commit if review.subject.url == pull.url else None
    pinned = replace(pull, head=head or pull.head)
    change = read_pull(forge, pinned, checkout=errand.checkout, clones=errand.clones)
    posting = errand.posting_under(errand.load(merge_base_of(change)).config or detected_config([]))
    board, review = read_own_comments(forge, pull), _about(review, change)
    warn_of_loss(board, errand.warn)
    earlier, code = board.remembered(review), PullCode(change)
    cleared = _refuted(earlier, review, code)
    record, review = carry_over(earlier, review, code, target=pull.target, cleared=cleared)
    record = replace(record, attribution=posting.attribution)
    plan = planned(forge, pull, board, change, record, review, posting, errand)
    if not posting.dry_run:
        apply_plan(forge, pull, board, plan, errand.warn)
    if not (review.outcome.exit_code or (record.passes and record.head == pull.head)):
        errand.warn(f"The report is no jury's review of the whole change at {pull.head[:7]}.")
        review = replace(review, outcome=replace(review.outcome, exit_code=ExitCode.INCOMPLETE))
    return Delivery(review, plan)


def _refuted(earlier: PullState, review: Review, code: PullCode) -> set[str]:
    """The earlier findings that the report's verifier found mended."""
    refuted = {case.fingerprint for case in review.cases if case.status is Status.UNSUPPORTED}
    doubts = in_doubt(earlier, review, code) if is_conclusive(review) else ()
    return {case.id for case in doubts if case.fingerprint in refuted - {""}}


def _about(review: Review, change: Change) -> Review:
    """A report of anything but the whole change is posted, yet vouches for no commit."""
    ours, theirs = change.subject, review.subject
    if (theirs.base_commit, theirs.head_tree) == (ours.base_commit, ours.head_tree):
        return replace(review, subject=replace(theirs, head_commit=ours.head_commit))
    note = f"This report is of {theirs.label}, not known to be the whole change; it sets no status."
    subject = replace(theirs, base_commit=None, head_commit=None)
    return replace(review, subject=subject, notes=(*review.notes, note))
