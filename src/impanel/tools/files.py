"""The files that an agent may see: one revision's own, less the excluded, and redacted."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PurePosixPath

from impanel.change import redact
from impanel.change.embedded import shown_text
from impanel.domain.text import split_lines
from impanel.git.tree import Tree
from impanel.tools.tool import Refusal, ToolError

MAX_FILE_BYTES = 2_000_000
_SUBMODULE = "160000"


@dataclass(frozen=True)
class VisibleFiles:
    """Nothing here opens the file system: paths are only names in git's tree."""

    tree: Tree
    visible: Callable[[str], bool]

    def named(self, path: str) -> list[str]:
        """The file at `path`, or those in that folder. Raises `Refusal` if there is none."""
        path = normal(path)
        if path.startswith(("/", "../", "~/")) or path == "..":
            raise Refusal("path.outside", "paths are relative to the repository, and stay in it")
        for step in (path, *map(str, PurePosixPath(path).parents)):
            entry = self.tree.entries.get(step)
            if entry and entry.mode == _SUBMODULE:
                raise Refusal("path.submodule", "a submodule is not part of this repository")
            if entry and not entry.is_file:
                raise Refusal("path.link", "links are not followed")
        folder = f"{path}/" if path else ""
        inside = [path] if path in self.tree.entries else self._files_in(folder)
        shown = [name for name in inside if self.visible(name)]
        if path and not inside:
            raise Refusal("path.untracked", "the reviewed revision tracks no such file")
        if path and not shown:
            raise Refusal("path.excluded", "the settings keep this path from reviewers")
        return shown

    def _files_in(self, folder: str) -> list[str]:
        entries = self.tree.entries.items()
        return [name for name, entry in entries if entry.is_file and name.startswith(folder)]


def normal(path: str) -> str:
    """As git spells it; the root is empty."""
    path = posixpath.normpath(path)
    return "" if path == "." else path


def redacted_lines(path: str, data: bytes | None) -> list[str]:
    """The whole file is redacted first: a slice of a key would not be recognised as one."""
    if data is None:
        raise ToolError("the file's content is not in this clone")
    text = shown_text(data, path, MAX_FILE_BYTES)
    if text is None:
        raise ToolError(f"the file is larger than {MAX_FILE_BYTES // 1_000_000} MB")
    if text.count("\0") > 8:  # a stray NUL must not hide a source file
        raise ToolError("the file is binary")
    return split_lines(redact(text, path))
