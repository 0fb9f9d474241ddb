"""Files as the unified diff that jurors read."""

from collections.abc import Iterable, Iterator

from impanel.change.paths import quote
from impanel.domain.diff import ChangeKind, FileChange, Hunk
from impanel.git.tree import SUBMODULE, SYMLINK

_NO_NEWLINE = "\\ No newline at end of file\n"
_NOTES = {
    SYMLINK: "(a symbolic link: its text is the path that it points to)",
    SUBMODULE: "(a submodule: its text is the commit that it is pinned to)",
}


def render(files: Iterable[FileChange]) -> str:
    """The files as one diff. The same change gives the same text, whatever form it came in."""
    return "".join(
        part for file in files for part in (render_header(file), *map(render_hunk, file.hunks))
    )


def render_header(file: FileChange) -> str:
    return "".join(f"{line}\n" for line in _header_lines(file))


def _header_lines(file: FileChange) -> Iterator[str]:
    old, new = quote(f"a/{file.old_path or file.path}"), quote(f"b/{file.path}")
    yield f"diff --git {old} {new}"
    if file.kind is ChangeKind.ADDED:
        old = "/dev/null"
        yield f"new file mode {file.new_mode or '100644'}"
    elif file.kind is ChangeKind.DELETED:
        new = "/dev/null"
        yield f"deleted file mode {file.old_mode or '100644'}"
    elif file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        yield f"old mode {file.old_mode}"
        yield f"new mode {file.new_mode}"
    if file.old_path:
        verb = "copy" if file.kind is ChangeKind.COPIED else "rename"
        yield f"{verb} from {quote(file.old_path)}"
        yield f"{verb} to {quote(file.path)}"
    if note := _NOTES.get(file.new_mode or file.old_mode or ""):
        yield note
    if file.hunks:
        yield f"--- {old}"
        yield f"+++ {new}"
    elif file.binary:
        yield f"Binary files {old} and {new} differ"


def render_hunk(hunk: Hunk) -> str:
    body, lines = hunk.body, hunk.body.count("\n")
    old = _range(hunk.old_start, lines - count_marked(body, "+"))
    new = _range(hunk.new_start, lines - count_marked(body, "-"))
    if hunk.old_unterminated or hunk.new_unterminated:
        sides = ((hunk.old_unterminated, "- "), (hunk.new_unterminated, "+ "))
        ends = {_end_of_last(body, marks) for unterminated, marks in sides if unterminated}
        for end in sorted(ends - {0}, reverse=True):
            body = body[:end] + _NO_NEWLINE + body[end:]
    return f"@@ -{old} +{new} @@{' ' if hunk.heading else ''}{hunk.heading}\n{body}"


def count_marked(body: str, mark: str) -> int:
    return body.count(f"\n{mark}") + body.startswith(mark)


def _range(start: int, count: int) -> str:
    return f"{start - (count == 0)},{count}"


def _end_of_last(body: str, marks: str) -> int:
    """Where the last line with one of these marks ends; 0 if there is none."""
    start = max(f"\n{body}".rfind(f"\n{mark}") for mark in marks)
    return body.index("\n", start) + 1 if start >= 0 else 0
