"""Finding the code of an earlier finding again, from hashes alone.

No earlier commit is needed, so this survives a force push and a fresh clone.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from impanel.change import Change
from impanel.domain.diff import ChangeKind, DiffLine
from impanel.domain.findings import Finding
from impanel.domain.text import decode, split_lines
from impanel.jury.code import LineIndex, squeezed

_MOST_LINES = 20
_MOST_INSERTED = 20


@dataclass(frozen=True, slots=True)
class Anchor:
    """Hashes of a finding's lines and of their two neighbours, without white space."""

    lines: tuple[int, ...] = ()  # none: it is about the file as a whole
    before: int = 0
    after: int = 0
    copies: int = 1  # how often the lines occur in the file
    removed: bool = False  # the change removes these lines
    tree: str = ""  # the head's, when it was last raised
    blob: str = ""  # the file's
    in_change: bool = True


class Location(NamedTuple):
    file: str
    line: int | None  # where the code is, or where it would be
    exists: bool


class _HashedLine(NamedTuple):
    number: int
    hash: int
    shown_at: int  # differs from `number` for a removed line


class PullCode:
    """The lines of a pull request's head, and those that it removes."""

    def __init__(self, change: Change) -> None:
        self._head = change.head
        self.tree = (change.subject.head_tree or "")[:12]
        self._files = {file.path: file for file in change.files}
        self._read: dict[str, list[_HashedLine]] = {}

    def anchor(self, finding: Finding) -> Anchor:
        file = self._files.get(finding.file)
        deleted = file is not None and file.kind is ChangeKind.DELETED
        removed = deleted or finding.old_line is not None
        rows = self._lines(finding.file, removed=removed)
        first = finding.old_line or finding.line or 0
        last = first if removed else max(first, finding.end_line or 0)
        inside = [i for i, row in enumerate(rows) if first <= row.number <= last][:_MOST_LINES]
        blob = self.blob(finding.file)
        if not inside:
            return Anchor(tree=self.tree, blob=blob, in_change=file is not None)
        lines = tuple(rows[index].hash for index in inside)
        before, after = _neighbours(rows, inside[0], len(lines))
        copies = len(list(_starts(rows, lines)))
        return Anchor(lines, before, after, copies, removed, self.tree, blob, file is not None)

    def find(self, finding: Finding, anchor: Anchor) -> Location:
        left = anchor.in_change and finding.file not in self._files  # reverted, or now the base's
        if not anchor.lines:
            same = self.blob(finding.file) == anchor.blob
            return Location(finding.file, finding.line, same and not left)
        rows = [] if left else self._lines(finding.file, removed=anchor.removed)
        starts = list(_starts(rows, anchor.lines))
        # With one copy fewer than before, only a neighbour can tell which one went.
        neighbours = 1 if len(starts) < anchor.copies else 0
        best = _best(rows, starts, anchor, finding.line, neighbours)
        if best is None and not starts:
            best = _spread(rows, anchor.lines)
        if best is not None:
            return Location(finding.file, best, True)
        moved = None if anchor.removed else self._elsewhere(finding, anchor)
        return moved or Location(finding.file, _gap(rows, anchor, finding.line), False)

    def quoted(self, finding: Finding) -> Finding | None:
        """The finding at the nearest lines of the head that hold its quote, if any do."""
        wanted = [text for line in finding.quote.split("\n") if (text := squeezed(line))]
        numbered = enumerate(self._text(finding.file), 1)
        index = LineIndex(DiffLine(" ", text, number, number) for number, text in numbered)
        places = list(index.find(wanted)) if wanted and not finding.old_line else []
        if not places:
            return None
        place = min(places, key=lambda place: abs(place[0].new - (finding.line or 0)))
        return replace(finding, line=place[0].new, end_line=place[-1].new)

    def blob(self, path: str) -> str:
        entry = self._head.entries.get(path) if self._head else None
        return entry.blob[:12] if entry else ""

    def _elsewhere(self, finding: Finding, anchor: Anchor) -> Location | None:
        """Find the code in another file, since moving it or renaming its file is no fix."""
        for path, added in self._added.items():
            renamed = self._files[path].old_path == finding.file
            if path != finding.file and (renamed or anchor.lines[0] in added):
                rows = self._lines(path, removed=False)
                starts = list(_starts(rows, anchor.lines))
                neighbours = 2 if self.blob(finding.file) else 1
                if (best := _best(rows, starts, anchor, finding.line, neighbours)) is not None:
                    return Location(path, best, True)
        return None

    @cached_property
    def _added(self) -> dict[str, set[int]]:
        return {path: {_hash(it.text) for it in file.added()} for path, file in self._files.items()}

    def _lines(self, path: str, *, removed: bool) -> list[_HashedLine]:
        if removed:
            gone = self._files[path].removed() if path in self._files else ()
            return [_HashedLine(it.old, _hash(it.text), it.new) for it in gone if it.text.strip()]
        if path not in self._read:
            numbered = enumerate(self._text(path), 1)
            self._read[path] = [
                _HashedLine(n, _hash(text), n) for n, text in numbered if text.strip()
            ]
        return self._read[path]

    def _text(self, path: str) -> list[str]:
        return split_lines(decode((self._head.read(path) if self._head else None) or b""))


def _hash(text: str) -> int:
    return zlib.crc32(squeezed(text).encode(errors="replace"))


def _starts(rows: list[_HashedLine], lines: tuple[int, ...]) -> Iterator[int]:
    for start, row in enumerate(rows):
        end = start + len(lines)
        if row.hash == lines[0] and lines == tuple(it.hash for it in rows[start:end]):
            yield start


def _spread(rows: list[_HashedLine], lines: tuple[int, ...]) -> int | None:
    """Find the lines in order with others between them, since adding a comment is no fix."""
    for start in _starts(rows, lines[:1]):
        ahead = (row.hash for row in rows[start : start + len(lines) + _MOST_INSERTED])
        if all(line in ahead for line in lines):
            return max(1, rows[start].shown_at)
    return None


def _neighbours(rows: list[_HashedLine], start: int, length: int) -> tuple[int, int]:
    end = start + length
    return rows[start - 1].hash if start else 0, rows[end].hash if end < len(rows) else 0


def _best(
    rows: list[_HashedLine], starts: list[int], anchor: Anchor, near: int | None, neighbours: int
) -> int | None:
    """The line of the copy that kept most neighbours, at least `neighbours`, then the nearest."""
    ranked = []
    for start in starts:
        before, after = _neighbours(rows, start, len(anchor.lines))
        kept, line = (before == anchor.before) + (after == anchor.after), rows[start].shown_at
        if kept >= neighbours:
            ranked.append((-kept, abs(line - (near or 0)), line))
    return max(1, min(ranked)[2]) if ranked else None


def _gap(rows: list[_HashedLine], anchor: Anchor, near: int | None) -> int | None:
    """The line where removed code used to be, judged by its old neighbours."""
    lines = [row.shown_at for row in rows if row.hash in (anchor.before, anchor.after)]
    return min(lines, key=lambda line: abs(line - (near or 0)), default=near)
