"""The files that differ between two trees."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from impanel.change.decoding import with_heading
from impanel.change.kinds import is_binary_kind, reads_as_text
from impanel.change.parsing import MAX_DIFF_BYTES, VISIBLE_NUL, parse_diff
from impanel.domain.diff import ChangeKind, FileChange
from impanel.domain.text import WIDE, decode, encoding_of, is_utf_8, split_lines
from impanel.git import Tree
from impanel.git.diffs import diff_trees
from impanel.git.snapshots import Blob, edited_tree, empty_tree

_FILES_AT_ONCE = 200


def compare(base: Tree, head: Tree) -> tuple[FileChange, ...]:
    """Diff two trees. Text that git calls binary, for a NUL byte or UTF-16, is read again."""
    files = parse_diff(diff_trees(base, head, MAX_DIFF_BYTES))
    maybe_text = [file for file in files if file.binary and not is_binary_kind(file.path)]
    texts = _as_text(maybe_text, base, head) if maybe_text else {}
    return decode_whole([texts.get(file.path) or _not_withheld(file) for file in files], base, head)


def decode_whole(files: Sequence[FileChange], base: Tree, head: Tree) -> tuple[FileChange, ...]:
    """Give each file that is not UTF-8 the lines of its whole text, as tools and context read it.

    A hunk is too short to guess an encoding from, and may show none of the bytes in question.
    """
    decoded = []
    for start in range(0, len(files), _FILES_AT_ONCE):
        batch = files[start : start + _FILES_AT_ONCE]
        texts = [file for file in batch if not (file.binary or file.withheld)]
        old = base.read_many(file.old_path or file.path for file in texts if file.hunks)
        new = head.read_many(file.path for file in texts)
        for file in batch:
            before, after = old.get(file.old_path or file.path, b""), new.get(file.path, b"")
            decoded.append(_decoded(file, before, after))
    return tuple(decoded)


def _decoded(file: FileChange, old: bytes, new: bytes) -> FileChange:
    if is_utf_8(old) and is_utf_8(new):
        return file
    latest = old if file.kind is ChangeKind.DELETED else new
    file = replace(file, recoded=not is_utf_8(latest))
    before, after = encoding_of(old), encoding_of(new)
    if before in WIDE or after in WIDE:  # read by `_as_text`, or else ASCII behind a false mark
        return file
    sides, raw = (_lines(old, before), _lines(new, after)), dict(enumerate(new.split(b"\n"), 1))
    try:
        hunks = tuple(with_heading(hunk.with_text(*sides), raw) for hunk in file.hunks)
    except KeyError:  # a side is a link, which has no lines here
        return file
    return replace(file, hunks=hunks)


def _lines(content: bytes, encoding: str) -> dict[int, str]:
    return dict(enumerate(split_lines(decode(content, encoding).replace("\0", VISIBLE_NUL)), 1))


def _not_withheld(file: FileChange) -> FileChange:
    return replace(file, withheld=False) if file.binary else file


def _as_text(files: list[FileChange], base: Tree, head: Tree) -> dict[str, FileChange]:
    old = _texts(base, (file.old_path or file.path for file in files))
    new = _texts(head, (file.path for file in files))
    files = [
        file for file in files if file.path in (old if file.kind is ChangeKind.DELETED else new)
    ]
    if not files:
        return {}
    # Numbered names, with both sides present, keep git from pairing the files anew.
    before = {str(n): Blob(old.get(f.old_path or f.path, b"")) for n, f in enumerate(files)}
    after = {str(n): Blob(new.get(file.path, b"")) for n, file in enumerate(files)}
    empty = empty_tree(head.repository)
    trees = edited_tree(empty, before), edited_tree(empty, after)
    patch = diff_trees(*trees, MAX_DIFF_BYTES, as_text=True)
    hunks = {file.path: file.hunks for file in parse_diff(patch)}
    return {
        file.path: replace(file, hunks=hunks.get(str(n), ()), binary=False, withheld=False)
        for n, file in enumerate(files)
    }


def _texts(tree: Tree, paths: Iterable[str]) -> dict[str, bytes]:
    """Those of the files that are text, in UTF-8 and with their NUL bytes made visible."""
    texts = {}
    for path, content in tree.read_many(paths).items():
        if reads_as_text(decode(content[:100_000]).encode()):
            texts[path] = decode(content).replace("\0", VISIBLE_NUL).encode()
    return texts
