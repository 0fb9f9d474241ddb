"""The tools that read a revision: `read_file`, `search` and `list_files`. All text is redacted."""

import posixpath
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import PurePosixPath

from impanel.change import PLACEHOLDER, redact
from impanel.change.embedded import numbered, shown_text
from impanel.domain.text import split_lines
from impanel.gate import ToolRiskProfile
from impanel.git.tree import SUBMODULE, Tree
from impanel.tools.toolbox import Refusal, Schema, Tool, ToolError, object_schema

MAX_FILE_BYTES = 2_000_000
PAGE_LINES = 400
PAGE_CHARS = 24_000
LINE_CHARS = 2_000
MAX_MATCHES = 60
MATCH_CHARS = 240
MAX_LISTED = 300
SEARCH_SECONDS = 30
_FILES_AT_ONCE = 20

_PATH = {"type": "string", "maxLength": 1000, "description": "Relative to the repository's root"}
_LINE = {"type": "integer", "description": "Counted from 1"}
_PATTERN = {"type": "string", "minLength": 1, "maxLength": 1000}


@dataclass(frozen=True)
class VisibleFiles:
    """The files of a tree that an agent may see. Nothing here opens the file system."""

    tree: Tree
    visible: Callable[[str], bool]

    def named(self, path: str) -> list[str]:
        """The file at `path`, or those in that folder. Raises `Refusal` if there is none."""
        path = normal(path)
        if path.startswith(("/", "../", "~/")) or path == "..":
            raise Refusal("path.outside", "paths are relative to the repository, and stay in it")
        for step in (path, *map(str, PurePosixPath(path).parents)):
            entry = self.tree.entries.get(step)
            if entry and entry.mode == SUBMODULE:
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
    """The path as git spells it. The root is the empty string."""
    path = posixpath.normpath(path)
    return "" if path == "." else path


def redacted_lines(path: str, data: bytes | None) -> list[str]:
    """A file's lines, redacted as a whole: a slice of a key would not be recognised."""
    if data is None:
        raise ToolError("the file's content is not in this clone")
    text = shown_text(data, path, MAX_FILE_BYTES)
    if text is None:
        raise ToolError(f"the file is larger than {MAX_FILE_BYTES // 1_000_000} MB")
    if text.count("\0") > 8:  # a stray NUL must not hide a source file
        raise ToolError("the file is binary")
    return split_lines(redact(text, path))


def read_tools(
    tree: Tree | Callable[[], Tree], visible: Callable[[str], bool] = lambda path: True
) -> tuple[Tool, ...]:
    """Tools over the files of `tree` that are `visible`. A callable is asked anew for each call."""

    def tool(serve: Callable[..., str], description: str, parameters: Schema) -> Tool:
        def function(**arguments: object) -> str:
            return serve(VisibleFiles(tree() if callable(tree) else tree, visible), **arguments)

        return Tool(
            name=serve.__name__,
            description=description,
            parameters=parameters,
            function=function,
            category="read",
            risk=ToolRiskProfile(sensitive_access=True),
        )

    return (
        tool(
            read_file,
            f"Read a file of the repository, with line numbers; up to {PAGE_LINES} lines at once.",
            object_schema("path", path=_PATH, start_line=_LINE, end_line=_LINE),
        ),
        tool(
            search,
            "Find the lines that hold this exact text (not a regular expression), in the whole "
            "repository or under one path.",
            object_schema("pattern", pattern=_PATTERN, path=_PATH),
        ),
        tool(
            list_files,
            "List the files in a folder of the repository, by default its root.",
            object_schema(path=_PATH),
        ),
    )


def read_file(files: VisibleFiles, path: str, start_line: int = 1, end_line: int = 0) -> str:
    path = normal(path)
    if files.named(path) != [path]:
        raise ToolError("this is a folder; list_files shows what it holds")
    lines = redacted_lines(path, files.tree.read(path))
    if not lines:
        return "The file is empty."
    first = max(start_line, 1)
    last = min(end_line, len(lines)) if end_line > 0 else len(lines)
    if first > last:
        raise ToolError(f"there are no such lines; the file has {len(lines)}")
    page: list[str] = []
    size = 0
    for number, line in numbered(lines[first - 1 : last], first):
        if len(page) == PAGE_LINES or size > PAGE_CHARS:
            page.append(f"[{len(lines)} lines in all; go on with start_line={number}]")
            break
        page.append(f"{number}: {_excerpt(line, 0, LINE_CHARS)}")
        size += len(page[-1])
    return "\n".join(page)


def search(files: VisibleFiles, pattern: str, path: str = "") -> str:
    if "\n" in pattern or "\0" in pattern:
        raise ToolError("the pattern must be one line of text")
    found = list(islice(_matches(files, pattern, path), MAX_MATCHES + 1))
    if len(found) > MAX_MATCHES:
        found[-1] = "[there are more; narrow the pattern or give a path]"
    return "\n".join(found) or "No line holds this exact text."


def _matches(files: VisibleFiles, pattern: str, path: str) -> Iterator[str]:
    """The matching lines. git proposes files, and only their redacted text decides.

    Text beside a placeholder is in the original too, so git proposes every file that has a match. A
    match across a placeholder, or a regular expression, would let a guess test a secret.
    """
    shown = files.named(path)
    under = [normal(path)] if normal(path) else []
    holding = {hit.path for hit in files.tree.grep([pattern], under=under, timeout=SEARCH_SECONDS)}
    for name, lines in _read_each(files.tree, [name for name in shown if name in holding]):
        for number, line in numbered(lines):
            if pattern in line and any(pattern in part for part in line.split(PLACEHOLDER)):
                start = max(line.index(pattern) - MATCH_CHARS // 2, 0)
                yield f"{name}:{number}: {_excerpt(line, start, MATCH_CHARS)}"


def _read_each(tree: Tree, names: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    for start in range(0, len(names), _FILES_AT_ONCE):
        for name, data in tree.read_many(names[start : start + _FILES_AT_ONCE]).items():
            with suppress(ToolError):  # what read_file does not serve is not searched either
                yield name, redacted_lines(name, data)


def _excerpt(line: str, start: int, size: int) -> str:
    if len(line) <= size:
        return line
    before, after = "…" if start else "", "…" if start + size < len(line) else ""
    return before + line[start : start + size] + after


def list_files(files: VisibleFiles, path: str = "") -> str:
    names = files.named(path)
    if len(names) > MAX_LISTED:
        folder = f"{normal(path)}/".removeprefix("/")
        children = Counter("".join(name[len(folder) :].partition("/")[:2]) for name in names)
        names = [
            f"{folder}{child} ({count} in all)" if child.endswith("/") else f"{folder}{child}"
            for child, count in children.items()
        ]
    if len(names) > MAX_LISTED:
        names[MAX_LISTED:] = [f"[and {len(names) - MAX_LISTED} more]"]
    return "\n".join(names) or "There are no files."
