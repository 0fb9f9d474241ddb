"""A change as data: files, hunks and numbered lines."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple


class DiffLine(NamedTuple):
    """One line of a hunk. `old` and `new` say where it stands, or would stand, on each side."""

    mark: str  # "+", "-" or " "
    text: str
    old: int
    new: int


@dataclass(frozen=True, slots=True)
class Hunk:
    """`body` holds the lines, each led by its mark and ended by a line feed.

    One string rather than a list of lines, so that a huge diff takes little more than its size.
    The starts number the hunk's first line, also on a side where it has none.
    """

    old_start: int
    new_start: int
    body: str
    heading: str = ""
    old_unterminated: bool = False  # the file ends in this hunk, without a line feed
    new_unterminated: bool = False

    def lines(self) -> Iterator[DiffLine]:
        old, new = self.old_start, self.new_start
        for line in self.body.split("\n")[:-1]:
            mark = line[0]
            yield DiffLine(mark, line[1:], old, new)
            old += mark != "+"
            new += mark != "-"

    def with_text(self, old: Mapping[int, str], new: Mapping[int, str]) -> "Hunk":
        """The same lines, with the text that each side has under their numbers."""
        rows = (
            f"{line.mark}{old[line.old] if line.mark == '-' else new[line.new]}\n"
            for line in self.lines()
        )
        return replace(self, body="".join(rows))


class ChangeKind(StrEnum):
    ADDED = "added"
    MODIFIED = "modified"
    DELETED = "deleted"
    RENAMED = "renamed"
    COPIED = "copied"


@dataclass(frozen=True, slots=True)
class FileChange:
    """`path` is the file's name after the change, or before it for a deletion."""

    path: str
    kind: ChangeKind = ChangeKind.MODIFIED
    hunks: tuple[Hunk, ...] = ()
    old_path: str | None = None  # only for a rename or a copy
    old_mode: str | None = None
    new_mode: str | None = None
    binary: bool = False
    withheld: bool = False  # the diff names the file but does not hold its content
    # Its bytes are not UTF-8, so its text may rest on a guess. It is the same change either way.
    recoded: bool = field(default=False, compare=False)

    def lines(self) -> Iterator[DiffLine]:
        for hunk in self.hunks:
            yield from hunk.lines()

    def added(self) -> Iterator[DiffLine]:
        return (line for line in self.lines() if line.mark == "+")

    def removed(self) -> Iterator[DiffLine]:
        return (line for line in self.lines() if line.mark == "-")


class CoverageStatus(StrEnum):
    REVIEWED = "reviewed"
    EXCLUDED = "excluded"
    UNREVIEWED = "unreviewed"


@dataclass(frozen=True, slots=True)
class Coverage:
    """What became of one changed file."""

    path: str
    status: CoverageStatus
    reason: str | None = None
