"""Entries that keep a failed review from looking clean where only errors in the diff are shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from impanel.domain.diff import ChangeKind, FileChange
from impanel.domain.findings import Case, Severity
from impanel.domain.review import Review

INCOMPLETE = "impanel/incomplete"
_BLOCKED = "impanel/blocked"
_MOST_NAMED = 10


@dataclass(frozen=True)
class Alert:
    rule: str
    text: str
    path: str
    line: int


def alerts(review: Review) -> list[Alert]:
    """One for an incomplete review, and one for the blocking findings that a filter may drop."""
    blocking = [case for case in review.findings if case.blocks]
    if review.outcome.complete and not blocking:
        return []
    shown = _shown_lines(review.files)
    path, line = next(((path, min(lines)) for path, lines in shown.items()), _any_place(review))
    made = []
    if not review.outcome.complete:
        made.append(Alert(INCOMPLETE, incomplete(review), path, line))
    if hidden := [case for case in blocking if _may_be_dropped(case, shown)]:
        named = [f"{c.representative.place}: {c.representative.claim}" for c in hidden]
        more = f"; and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
        text = f"A finding blocks this change. {'; '.join(named[:_MOST_NAMED])}{more}"
        made.append(Alert(_BLOCKED, text, path, line))
    return made


def incomplete(review: Review) -> str:
    return f"The review is incomplete. {'; '.join(review.outcome.reasons)}".strip()


def _shown_lines(files: Sequence[FileChange]) -> dict[str, set[int]]:
    """The lines that pass the most filters: the added ones, or else those next to a removal."""
    # Where we decoded a file or took its cells, git's own diff may have other lines or none.
    plain_first = sorted(files, key=lambda file: file.recoded or file.path.endswith(".ipynb"))
    for lines_of in (_added, _next_to_removals):
        if shown := {file.path: lines for file in plain_first if (lines := lines_of(file))}:
            return shown
    return {}


def _added(file: FileChange) -> set[int]:
    return {line.new for line in file.added()}


def _next_to_removals(file: FileChange) -> set[int]:
    kept = {line.new for line in file.lines() if line.mark == " "}
    return kept & {number for line in file.removed() for number in (line.new - 1, line.new)}


def _any_place(review: Review) -> tuple[str, int]:
    """For a diff with no line left: a changed file, and if possible one that still exists."""
    deleted = {file.path for file in review.files if file.kind is ChangeKind.DELETED}
    paths = (entry.path for entry in review.coverage)
    return min(paths, key=deleted.__contains__, default="."), 1


def _may_be_dropped(case: Case, shown: dict[str, set[int]]) -> bool:
    """Whether it is less than an error, or lies outside `shown` when a better place is known."""
    found = case.representative
    first, last = found.line or 0, max(found.end_line or 0, found.line or 0)
    inside = any(first <= line <= last for line in shown.get(found.file, ()))
    return case.severity.rank > Severity.MAJOR.rank or (bool(shown) and not inside)
