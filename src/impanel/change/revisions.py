"""Finding the revisions on both sides of a bare diff, in the repository at hand."""

from collections.abc import Sequence
from dataclasses import replace

from impanel.change.decoding import decode_hunks, is_escaped
from impanel.change.parsing import VISIBLE_NUL
from impanel.change.paths import stays_inside
from impanel.domain.diff import ChangeKind, FileChange, Hunk
from impanel.domain.text import decode, encoding_of, is_utf_8
from impanel.git import Tree
from impanel.git.snapshots import Blob, edited_tree, snapshot
from impanel.git.tree import SUBMODULE, SYMLINK

_OPPOSITE_MARKS = {"+": "-", "-": "+", " ": " "}
_OPPOSITE_KINDS = {ChangeKind.ADDED: ChangeKind.DELETED, ChangeKind.DELETED: ChangeKind.ADDED}


def find_revisions(files: Sequence[FileChange], committed: Tree) -> tuple[Tree, Tree] | None:
    """The trees before and after a diff, or None if it does not fit the repository.

    It fits if it applies to HEAD, or is already applied there or in the working tree. Binary files,
    links and submodules are left as that revision has them.
    """
    files = [file for file in files if _is_text(file)]
    if not files or not all(stays_inside(file.path) for file in files):
        return None
    if head := _apply(files, committed):
        return committed, head
    undoing = [_reversed(file) for file in files]
    if base := _apply(undoing, committed):
        return base, committed
    root = committed.repository.root
    if all(file.kind is ChangeKind.DELETED or (root / file.path).is_file() for file in files):
        head = snapshot(committed.repository).tree
        if base := _apply(undoing, head):
            return base, head
    return None


def _is_text(file: FileChange) -> bool:
    special = {file.old_mode, file.new_mode} & {SYMLINK, SUBMODULE}
    return not (file.binary or file.withheld or special)


def _reversed(file: FileChange) -> FileChange:
    hunks = tuple(
        Hunk(
            hunk.new_start,
            hunk.old_start,
            "".join(f"{_OPPOSITE_MARKS[line.mark]}{line.text}\n" for line in hunk.lines()),
            old_unterminated=hunk.new_unterminated,
            new_unterminated=hunk.old_unterminated,
        )
        for hunk in file.hunks
    )
    file = replace(file, hunks=hunks, old_mode=file.new_mode, new_mode=file.old_mode)
    if file.kind is ChangeKind.COPIED:
        return FileChange(file.path, ChangeKind.DELETED)
    if file.old_path:
        return replace(file, path=file.old_path, old_path=file.path)
    return replace(file, kind=_OPPOSITE_KINDS.get(file.kind, file.kind))


def _apply(files: Sequence[FileChange], tree: Tree) -> Tree | None:
    for file in files:
        if tree.has_file(file.old_path or file.path) == (file.kind is ChangeKind.ADDED):
            return None
    contents = tree.read_many(file.old_path or file.path for file in files)
    edits: dict[str, Blob | None] = {
        file.old_path: None for file in files if file.old_path and file.kind is ChangeKind.RENAMED
    }
    for file in files:
        source = file.old_path or file.path
        before = contents.get(source, b"")
        content = _patched(before, _hunks_for(before, file))
        if content is None:
            return None
        mode = tree.entries[source].mode if source in tree.entries else "100644"
        mode = file.new_mode if file.new_mode in ("100644", "100755") else mode
        edits[file.path] = None if file.kind is ChangeKind.DELETED else Blob(content, mode)
    return edited_tree(tree, edits)


def _hunks_for(content: bytes, file: FileChange) -> Sequence[Hunk]:
    """The hunks to apply, decoded if the diff of a UTF-8 file was saved in another encoding."""
    old_lines = (line.text for line in file.lines() if line.mark != "+")
    converted = is_utf_8(content) and any(map(is_escaped, old_lines))
    return (decode_hunks(file) if converted else file).hunks


def _patched(content: bytes, hunks: Sequence[Hunk]) -> bytes | None:
    """Apply hunks at exactly their line numbers, which findings cite. None if they do not fit."""
    if not hunks:
        return content
    lines = (content.removesuffix(b"\n") + b"\n").split(b"\n")[:-1] if content else []
    carriage = b"\r" if lines and lines[0].endswith(b"\r") else b""
    encoding = encoding_of(content)
    # A diff with no such bytes may have been converted to UTF-8 when it was saved.
    written = "utf-8" if any(is_escaped(hunk.body) for hunk in hunks) else encoding
    result: list[bytes] = []
    position = 0
    for hunk in hunks:
        if not position < hunk.old_start <= len(lines) + 1:
            return None
        result += lines[position : hunk.old_start - 1]
        position = hunk.old_start - 1
        for line in hunk.lines():
            if line.mark == "+":
                result.append(_encoded(line.text, written) + carriage)
                continue
            if position == len(lines) or not _same(lines[position], line.text, encoding):
                return None
            if line.mark == " ":
                result.append(lines[position])
            position += 1
        if _reaches_end(hunk) and position < len(lines):
            return None
    if position < len(lines):
        ending = b"\n" if content.endswith(b"\n") else b""
        return b"\n".join([*result, *lines[position:]]) + ending
    if hunks[-1].new_unterminated:
        return b"\n".join(result).removesuffix(carriage)
    return b"\n".join([*result, b""])


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding, "surrogateescape")
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape")


def _same(line: bytes, shown: str, encoding: str) -> bool:
    """Whether a file's line is the one that the diff shows, even if the diff was converted."""
    if line.rstrip() == shown.encode(errors="surrogateescape").rstrip():
        return True
    text = decode(line, encoding).replace("\0", VISIBLE_NUL)
    return text.rstrip() == shown.replace("\0", VISIBLE_NUL).removeprefix("\ufeff").rstrip()


def _reaches_end(hunk: Hunk) -> bool:
    """Whether a hunk must end the file, as it has less context after its changes than before.

    Without this check, lines would be appended twice.
    """
    marks = "".join(line.mark for line in hunk.lines())
    return len(marks.rstrip()) > len(marks.lstrip())
