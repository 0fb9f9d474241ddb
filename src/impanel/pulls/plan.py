"""Deciding what to post, before anything is written. `--dry-run` prints the same plan."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from impanel.domain.diff import FileChange
from impanel.domain.findings import Severity
from impanel.domain.review import Classification, Review, Subject
from impanel.domain.text import count
from impanel.forges.base import Forge
from impanel.forges.model import (
    Annotation,
    Check,
    CheckState,
    Comment,
    InlineComment,
    InlineReview,
    Item,
    PullRequest,
)
from impanel.pulls import comments, labels
from impanel.pulls.positions import place, span
from impanel.pulls.state import (
    SUMMARY,
    FindingState,
    PullState,
    TrackedFinding,
    read_thread,
    recover_state,
    thread_id,
    unreviewed,
)
from impanel.report import exact_block

_MOST_ANNOTATIONS = 200


@dataclass(frozen=True)
class PostOptions:
    """What to post. Inline comments and progress bring the summary, which holds their state."""

    summary: bool = False
    inline: bool = False
    progress: bool = False
    phased: bool = False
    marker: bool = False
    labels: bool = False
    dry_run: bool = False
    min_severity: Severity = Severity.MINOR
    max_comments: int = 10
    attribution: bool = True

    @property
    def reports(self) -> bool:
        return self.summary or self.inline or self.progress

    @property
    def comments(self) -> bool:
        return self.reports or self.marker

    @property
    def any(self) -> bool:
        return self.comments or self.labels


@dataclass(frozen=True)
class OwnComments:
    """Our own comments on a pull request or an issue, as they were read."""

    comments: tuple[Comment, ...] = ()
    threads: tuple[Comment, ...] = ()

    @property
    def summary(self) -> Comment | None:
        return next((it for it in self.comments if it.body.startswith(SUMMARY)), None)

    @cached_property
    def posted(self) -> list[tuple[Comment, TrackedFinding]]:
        return [(it, finding) for it in self.threads if (finding := read_thread(it.body))]

    @property
    def thread_ids(self) -> list[str]:
        """Of the findings that have a comment, whether or not its marker is understood."""
        return list(dict.fromkeys(filter(None, (thread_id(it.body) for it in self.threads))))

    @cached_property
    def record(self) -> PullState | None:
        """The summary's. It says what is `lost`, if a marker that counts is not understood."""
        record = recover_state(self.summary.body) if self.summary else None
        issued = record.issued if record else 0
        understood = {finding.case.id for _, finding in self.posted}
        # The summary has the last word on every finding that it has numbered.
        unread = [id for id in self.thread_ids if id not in understood and int(id[1:]) > issued]
        if not unread:
            return record
        record = record or PullState(unreviewed(Subject("")))
        lost = f"The marker in the comment on {', '.join(unread[:20])} could not be read"
        highest = max(int(id[1:]) for id in unread)
        return replace(record, issued=highest, lost=". ".join(filter(None, (record.lost, lost))))

    def remembered(self, review: Review) -> PullState:
        """The record, and what only the threads know, as after someone deleted the summary."""
        record = self.record or PullState(review)
        findings = {finding.case.id: finding for _, finding in self.posted}
        findings |= {finding.case.id: finding for finding in record.findings}
        issued = max([record.issued, *(int(id[1:]) for id in findings)])
        in_order = sorted(findings.values(), key=lambda finding: int(finding.case.id[1:]))
        return replace(record, findings=tuple(in_order), issued=issued)


@dataclass(frozen=True)
class PostPlan:
    comments: tuple[str, ...] = ()  # each replaces ours with its marker, if there is one
    review: InlineReview | None = None
    settled: tuple[tuple[Comment, str], ...] = ()  # threads, with their last words
    withdraw: bool = False  # our requests for changes
    checks: tuple[Check, ...] = ()
    add_labels: tuple[str, ...] = ()
    remove_labels: tuple[str, ...] = ()

    def describe(self) -> Iterator[str]:
        for text in self.comments:
            yield f"Would post or update a comment:\n{comments.visible(text)}"
        for comment in self.review.comments if self.review else ():
            at = comment.position
            line = f"{at.last.old} (removed)" if at.last.mark == "-" else at.last.new
            yield f"Would comment on {at.path}:{line}:\n{comments.visible(comment.body)}"
        for thread, text in self.settled:
            yield f"Would resolve the thread of comment {thread.id}:\n{comments.visible(text)}"
        for check in self.checks:
            yield f"Would mark {check.commit[:7]} as {check.signal}: {check.description}"
        yield from (f"Would add the label '{name}'" for name in self.add_labels)
        yield from (f"Would remove the label '{name}'" for name in self.remove_labels)


def plan_posts(
    forge: Forge,
    pull: PullRequest,
    board: OwnComments,
    record: PullState,
    posting: PostOptions,
    *,
    files: Sequence[FileChange] = (),
    review: Review | None = None,
    also_check: str = "",
) -> PostPlan:
    """Bring the pull request in line with `record`. The forge is asked only for its spellings.

    `files` is the pull request's whole diff. `also_check` is a merge queue's commit.
    """
    plan = _labelling(pull, record.review.classification) if posting.labels else PostPlan()
    if not posting.reports:
        return replace(plan, comments=(comments.brief_summary(record),) * posting.marker)
    summary = comments.summary(record, forge.file_url, head_now=pull.head)
    phases = comments.phases(review) if posting.phased and review else ()
    head = record.head or pull.head
    # Against another branch the same head is another change, for which the record cannot vouch.
    vouched = (record.head, also_check) if record.head and record.target == pull.target else ()
    known = {finding.case.id: finding for finding in record.findings}
    shown = {thread.id: finding.fate for thread, finding in board.posted}
    settled = tuple(
        (thread, comments.settled_inline(now))
        for thread in board.threads
        if (now := known.get(thread_id(thread.body) or "")) and now.fate is not FindingState.OPEN
        if shown.get(thread.id) is not now.fate
    )
    return replace(
        plan,
        comments=(summary, *phases),
        review=_inline_review(forge, head, board, record, posting, files)
        if posting.inline
        else None,
        settled=settled,
        withdraw=record.passes and bool(board.thread_ids),
        checks=tuple(_checks(record, filter(None, vouched))),
    )


def plan_issue(review: Review, posting: PostOptions) -> PostPlan:
    if not posting.reports:
        return PostPlan()
    summary = comments.issue_summary(review, attribution=posting.attribution)
    return PostPlan(comments=(summary, *(comments.phases(review) if posting.phased else ())))


def _labelling(item: Item, facts: Classification) -> PostPlan:
    wanted = labels.labels_for(facts)
    stale = (name for name in item.labels if labels.is_ours(name) and name not in wanted)
    new = (name for name in wanted if name not in item.labels)
    return PostPlan(add_labels=tuple(new), remove_labels=tuple(stale))


def _inline_review(
    forge: Forge,
    head: str,
    board: OwnComments,
    record: PullState,
    posting: PostOptions,
    files: Sequence[FileChange],
) -> InlineReview | None:
    """The limit counts the comments of earlier runs too, or each run would post the next few."""
    by_path = {file.path: file for file in files}
    posted = set(board.thread_ids)
    worthy = [
        finding
        for finding in record.findings
        if finding.fate is FindingState.OPEN
        and (finding.blocks or finding.case.severity.rank <= posting.min_severity.rank)
    ]
    worthy.sort(key=lambda it: (not it.blocks, it.case.severity.rank, it.case.id not in posted))
    inline, room = [], posting.max_comments
    for finding in worthy:
        if room <= 0:
            break
        if finding.case.id in posted:
            room -= 1
        elif comment := _inline_comment(forge, finding, by_path):
            inline.append(comment)
            room -= 1
    if not inline:
        return None
    text = comments.review_body(len(inline), head)
    return InlineReview(head, text, tuple(inline), bool(record.blocking and not record.passes))


def _inline_comment(
    forge: Forge, finding: TrackedFinding, files: Mapping[str, FileChange]
) -> InlineComment | None:
    found, fix = finding.case.representative, finding.case.replacement
    if found.file not in files:
        return None
    if fix and (position := span(files[found.file], fix.start_line, fix.end_line)):
        fence = forge.suggestion_fence(fix.end_line - fix.start_line + 1)
        if fence and (suggestion := exact_block(fix.text, fence)):
            return InlineComment(position, comments.inline(finding, suggestion))
    position = place(found, files[found.file])
    return InlineComment(position, comments.inline(finding, None)) if position else None


def _checks(record: PullState, commits: Iterable[str]) -> Iterator[Check]:
    if record.override:
        signal, description = CheckState.SUCCESS, f"Overridden by {record.override.by}"[:140]
    elif record.blocking:
        signal, description = CheckState.FAILURE, count(record.blocking, "blocking finding")
    elif record.lost:
        signal, description = CheckState.ERROR, "The earlier review could not be read"
    elif record.passes:
        signal, description = CheckState.SUCCESS, "No blocking findings"
    elif record.review.outcome.complete:
        signal, description = CheckState.ERROR, "No model reviewed this change"
    else:
        signal, description = CheckState.ERROR, "The review is incomplete"
    annotations = tuple(
        Annotation(found.file, found.line, f"{it.case.id}: {found.claim[:2000]}", it.blocks)
        for it in record.findings
        if it.fate is FindingState.OPEN and (found := it.case.representative).line
    )
    for commit in commits:
        yield Check(commit, signal, description, annotations[:_MOST_ANNOTATIONS])
