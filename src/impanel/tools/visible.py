"""The files that an agent may see, and their redacted text."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import PurePosixPath

from impanel.change import Change, redact
from impanel.change.embedded import shown_text
from impanel.domain.diff import ChangeKind
from impanel.domain.text import split_lines
from impanel.git.ignoring import would_ignore
from impanel.git.tree import SUBMODULE, Tree, is_storable
from impanel.tools.toolbox import Refusal, ToolError

MAX_FILE_BYTES = 2_000_000
LINE_CHARS = 2_000
BASE, HEAD = "base", "head"
_LONGEST_NAME = 255


class NoSuchFile(ToolError):
    """The path is harmless, but the revision has nothing there."""


@dataclass(frozen=True)
class VisibleFiles:
    """The files of a tree that an agent may see. Nothing here opens the working folder."""

    tree: Tree
    visible: Callable[[str], bool]
    change: Change | None = None  # the one under review

    def named(self, path: str) -> list[str]:
        """The file at `path`, or those in that folder. Raises `Refusal` or `NoSuchFile`."""
        path = self.inside(path)
        folder = f"{path}/" if path else ""
        inside = [path] if path in self.tree.entries else self._files_in(folder)
        shown = [name for name in inside if self.visible(name)]
        if path and not inside:
            if "\0" in path or self.is_ignored(path):
                raise Refusal("path.untracked", "git ignores this path, so it is never served")
            raise NoSuchFile(f"there is no such file or folder{self._hint(path)}")
        if path and not shown:
            raise Refusal("path.excluded", "the settings keep this path from reviewers")
        return shown

    def inside(self, path: str) -> str:
        """The path as git spells it. Raises `Refusal` if it leads out of the tree."""
        path = normal(path)
        if path.startswith(("/", "../", "~/")) or path == "..":
            raise Refusal("path.outside", "paths are relative to the repository, and stay in it")
        for step in (path, *map(str, PurePosixPath(path).parents)):
            entry = self.tree.entries.get(step)
            if entry and entry.mode == SUBMODULE:
                raise Refusal("path.submodule", "a submodule is not part of this repository")
            if entry and not entry.is_file:
                raise Refusal("path.link", "links are not followed")
        return path

    def is_ignored(self, path: str) -> bool:
        """Whether git keeps the path out of this tree. It need not exist."""
        if path in self.tree.entries:
            return False
        return not is_storable(path) or would_ignore(self.tree, path)

    def file(self, path: str, side: str = HEAD) -> tuple[Tree, str]:
        """The tree of that side, and the file's name there. A renamed file goes by both names."""
        files, path = self, normal(path)
        if side == BASE:
            if self.change is None or self.change.base is None:
                raise ToolError("this change has no base revision here; leave out `side`")
            files = VisibleFiles(self.change.base, self.visible)
            own = next((file for file in self.change.files if file.path == path), None)
            if own and path not in files.tree.entries:
                if own.old_path is None:
                    raise ToolError("the change adds this file, so the base does not have it")
                path = own.old_path
            elif path not in files.tree.entries and self.is_ignored(self.inside(path)):
                files = self  # which refuses it
        if files.named(path) != [path]:
            raise ToolError("this is a folder; list_files shows what it holds")
        return files.tree, path

    def later_names(self, path: str) -> list[str]:
        """What the change renames or copies this file to."""
        files = self.change.files if self.change else ()
        return [file.path for file in files if file.old_path == path]

    def _files_in(self, folder: str) -> list[str]:
        entries = self.tree.entries.items()
        return [name for name, entry in entries if entry.is_file and name.startswith(folder)]

    def _hint(self, path: str) -> str:
        """The end of the message about a missing path: where it went, or the nearest one."""
        for file in self.change.files if self.change else ():
            if (file.path, file.kind) == (path, ChangeKind.DELETED):
                return f'; the change deletes it, and side="{BASE}" reads it'
        files = list(filter(self.visible, self._files_in("")))
        names = {*files, *map(posixpath.dirname, files)} - {""}
        last = {posixpath.basename(name) for name in names}
        alike = get_close_matches(posixpath.basename(path)[:_LONGEST_NAME], last, n=5, cutoff=0.7)
        near = [name for name in names if posixpath.basename(name) in alike]
        renamed = list(filter(self.visible, self.later_names(path)))
        best = renamed or get_close_matches(path, near, n=1, cutoff=0)
        return f"; did you mean {best[0]}?" if best else ""


def normal(path: str) -> str:
    """The path as git spells it. The root is the empty string."""
    path = posixpath.normpath(path)
    return "" if path == "." else path


def redacted_lines(path: str, data: bytes | None, *later_names: str) -> list[str]:
    """A file's lines, redacted as a whole: a slice of a key would not be recognised.

    What counts as a secret depends on the file's name, so an old version needs its later ones.
    """
    if data is None:
        raise ToolError("the file's content is not in this clone")
    text = shown_text(data, path, MAX_FILE_BYTES)
    if text is None:
        raise ToolError(f"the file is larger than {MAX_FILE_BYTES // 1_000_000} MB")
    if text.count("\0") > 8:  # a stray NUL must not hide a source file
        raise ToolError("the file is binary")
    for name in dict.fromkeys((path, *later_names)):
        text = redact(text, name)
    return split_lines(text)


def line_range(lines: list[str], start_line: int, end_line: int) -> range:
    """The numbers from `start_line` to `end_line` that the file has. An end of 0 is its end."""
    last = min(end_line, len(lines)) if end_line > 0 else len(lines)
    if numbers := range(max(start_line, 1), last + 1):
        return numbers
    raise ToolError(f"there are no such lines; the file has {len(lines)}")


def excerpt(line: str, start: int = 0, size: int = LINE_CHARS) -> str:
    if len(line) <= size:
        return line
    before, after = "…" if start else "", "…" if start + size < len(line) else ""
    return before + line[start : start + size] + after
