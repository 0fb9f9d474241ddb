"""The diff as rows for a page, with each finding in its place, and within a bound."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from impanel.domain.diff import DiffLine, FileChange
from impanel.domain.findings import Case
from impanel.domain.review import Review
from impanel.report.frames import code_line

MAX_FILES = 200
MAX_ROWS = 5_000  # in all files, not counting the lines beside a finding
MAX_ROWS_OF_FILE = 600
AROUND = 3

_Anchor = tuple[bool, int]  # whether the line was removed, and its number


class DiffRow(NamedTuple):
    """A line of the diff and the cases shown below it or, with no `line`, a gap."""

    line: DiffLine | None
    text: str = ""
    marked: bool = False
    cases: tuple[Case, ...] = ()


@dataclass(frozen=True, slots=True)
class FileRows:
    file: FileChange
    rows: tuple[DiffRow, ...]
    added: int
    removed: int

    @property
    def cases(self) -> list[Case]:
        return [case for row in self.rows for case in row.cases]


def file_views(review: Review) -> list[FileRows]:
    """Files with findings come first, the worst first."""
    cases: dict[str, list[Case]] = {}
    for case in review.findings:
        cases.setdefault(case.representative.file, []).append(case)
    rank = {path: index for index, path in enumerate(cases)}
    views, room = [], MAX_ROWS
    for file in sorted(review.files, key=lambda f: rank.get(f.path, len(rank)))[:MAX_FILES]:
        rows = tuple(_rows(file, cases.pop(file.path, []), min(room, MAX_ROWS_OF_FILE)))
        room = max(room - len(rows), 0)
        views.append(FileRows(file, rows, _count(file, "+"), _count(file, "-")))
    return views


def _count(file: FileChange, mark: str) -> int:
    return sum(hunk.body.startswith(mark) + hunk.body.count(f"\n{mark}") for hunk in file.hunks)


def _span(case: Case) -> list[_Anchor]:
    found = case.representative
    if found.old_line is not None:
        return [(True, found.old_line)]
    if found.line is None:
        return []
    last = min(max(found.end_line or 0, found.line), found.line + 20)
    return [(False, number) for number in range(found.line, last + 1)]


def _anchor(line: DiffLine) -> _Anchor:
    return (True, line.old) if line.mark == "-" else (False, line.new)


def _rows(file: FileChange, cases: list[Case], room: int) -> Iterator[DiffRow]:
    if not cases and not room:
        yield DiffRow(None, "Not shown, to keep this page small")
        return
    spans = [(case, _span(case)) for case in cases]
    marked = {anchor for _, span in spans for anchor in span}
    near = {(side, number + d) for side, number in marked for d in range(-AROUND, AROUND + 1)}
    present = marked.intersection(map(_anchor, file.lines())) if marked else set()
    below: dict[_Anchor, tuple[Case, ...]] = {}
    for case, span in spans:
        if shown := [anchor for anchor in span if anchor in present]:
            below[shown[-1]] = (*below.get(shown[-1], ()), case)
    left_out = 0
    for hunk in file.hunks:
        for index, line in enumerate(hunk.lines()):
            anchor = _anchor(line)
            if room <= 0 and anchor not in near:
                left_out += 1
                continue
            if left_out:
                yield DiffRow(None, f"{left_out:,} lines not shown")
            elif index == 0 and hunk.new_start > 1:
                yield DiffRow(None, code_line(hunk.heading))
            room, left_out = room - 1, 0
            yield DiffRow(line, code_line(line.text), anchor in marked, below.pop(anchor, ()))
    if left_out:
        yield DiffRow(None, f"{left_out:,} lines not shown")
