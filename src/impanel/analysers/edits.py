"""A changed file together with its whole text on each side, where that is known."""

from bisect import bisect_left
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from impanel.change import Change
from impanel.change.kinds import suffix
from impanel.change.parsing import VISIBLE_NUL
from impanel.domain.diff import ChangeKind, DiffLine, FileChange
from impanel.domain.text import decode
from impanel.git import Tree
from impanel.git.tree import SUBMODULE, SYMLINK
from impanel.syntax import MAX_BYTES, language_of

_READ_WHOLE = ("json", "jsonc", "toml", "yaml", "yml", "md", "markdown", "mdx")

# Takes the path of a file that a check had to leave out, and the reason.
Skip = Callable[[str, str], object]


@dataclass(frozen=True)
class Edit:
    """A changed file with its old and new text. One is None if absent, too large or unknown."""

    file: FileChange
    old: str | None
    new: str | None
    oversized: bool = False

    @property
    def path(self) -> str:
        return self.file.path

    @property
    def comparable(self) -> bool:
        """Whether both sides are known, so that new faults can be told from old ones."""
        is_new = self.file.kind is ChangeKind.ADDED
        return bool(self.new and self.file.hunks) and (is_new or self.old is not None)

    @cached_property
    def added(self) -> frozenset[int]:
        return frozenset(line.new for line in self.file.added())

    def adds_within(self, first: int, last: int) -> bool:
        return not self.added.isdisjoint(range(first, last + 1))

    @cached_property
    def added_text(self) -> str:
        return _joined(self.file.added())

    def nearest_change(self, line: int) -> int:
        """The changed line at or before `line`, since a parser may notice a fault late."""
        last = (self.new or "").removesuffix("\n").count("\n") + 1
        changed = sorted({min(each.new, last) for each in self.file.lines() if each.mark != " "})
        after = bisect_left(changed, line + 1)
        return changed[max(after - 1, 0)] if changed else line


def read_edits(change: Change) -> list[Edit]:
    files = [file for file in change.files if _is_read_whole(file)]
    small = [file for file in files if sum(len(hunk.body) for hunk in file.hunks) <= 2 * MAX_BYTES]
    old = _texts(change.base, (file.old_path or file.path for file in small))
    new = _texts(change.head, (file.path for file in small))
    if change.head is None:
        new = {file.path: text for file in small if (text := text_of_added(file)) is not None}
    oversized = {file.path for file in files} - {file.path for file in small}
    oversized |= {path for texts in (old, new) for path, text in texts.items() if text is None}
    return [
        Edit(file, old.get(file.old_path or file.path), new.get(file.path), file.path in oversized)
        for file in change.files
    ]


def text_of_added(file: FileChange) -> str | None:
    """The text of a new file, read from its diff. None for any other file."""
    if file.kind is not ChangeKind.ADDED or len(file.hunks) > 1:
        return None
    return _joined(file.added()).removeprefix("\ufeff").replace(VISIBLE_NUL, "\0")


def _joined(lines: Iterable[DiffLine]) -> str:
    return "".join(f"{line.text}\n" for line in lines)


def _is_read_whole(file: FileChange) -> bool:
    if file.binary or file.new_mode in (SYMLINK, SUBMODULE):
        return False
    return language_of(file.path) is not None or suffix(file.path) in _READ_WHOLE


def _texts(tree: Tree | None, paths: Iterable[str]) -> dict[str, str | None]:
    """Read the text of each file. None for one that is too large."""
    contents = tree.read_many(paths) if tree else {}
    return {
        path: decode(content).replace("\r\n", "\n") if len(content) <= MAX_BYTES else None
        for path, content in contents.items()
    }
