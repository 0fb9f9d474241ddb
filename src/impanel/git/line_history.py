"""The commits that changed some lines. It gives places, not text: callers read whole files."""

import re
import secrets
from typing import NamedTuple

from impanel.domain.text import decode_output
from impanel.git.branches import commit_tree
from impanel.git.diffs import read_commit
from impanel.git.search import OFFLINE
from impanel.git.tree import Tree

_SECONDS = 20
_FORM = """
    --patch --root --find-renames --no-color --no-ext-diff --no-textconv --no-notes --no-follow
    --src-prefix=a/ --dst-prefix=b/ --diff-algorithm=myers --date=short
"""
_NAMES = re.compile(rb"^--- (?:a/(.*?)|/dev/null)\t?\n\+\+\+ b/(.*?)\t?\n(?=@@)", re.MULTILINE)
_HUNK = re.compile(rb"@@ -(\d+)\S* \+(\d+)")


class Row(NamedTuple):
    mark: str  # "-" for a line of the file before the commit; " " or "+" for one after it
    number: int


class LineEdit(NamedTuple):
    """What one commit did to the lines. A merge has no paths and no rows."""

    commit: str | None  # None for work that is not committed
    tree: str
    parent: str | None
    date: str
    subject: str
    old_path: str | None
    path: str | None
    rows: tuple[Row, ...]
    is_edge: bool  # a shallow clone lacks its parent, so it seems to add every line


def line_edits(tree: Tree, tip: str, path: str, lines: range, most: int) -> list[LineEdit]:
    """The latest edits of these lines of `tree`, which is commit `tip` or was made on top of it."""
    repository = tree.repository
    is_committed = Tree.of(repository, tip).id == tree.id
    start = tip if is_committed else commit_tree(tree, tip, "", "@0 +0000")
    mark = secrets.token_hex(16)  # no file's text or name can pass for a commit
    options = (f"--max-count={most}", f"--format={mark}%H %T %ad %P%n%s", *_FORM.split())
    log = repository.run(
        "log", *options, f"-L{lines[0]},{lines[-1]}:{path}", start, env=OFFLINE, timeout=_SECONDS
    )
    edits = []
    for record in log.split(mark.encode())[1:]:
        facts, subject, patch = record.split(b"\n", 2)
        commit, its_tree, date, *parents = facts.decode().split()
        names = _NAMES.search(patch)
        edit = LineEdit(
            commit=commit if is_committed or commit != start else None,
            tree=its_tree,
            parent=parents[0] if parents else None,
            date=date,
            subject=decode_output(subject),
            old_path=decode_output(names[1]) if names and names[1] else None,
            path=decode_output(names[2]) if names else None,
            rows=_rows(patch[names.end() :]) if names else (),
            is_edge=not parents and bool(read_commit(repository, commit).parents),
        )
        edits.append(edit)
    return edits


def _rows(hunks: bytes) -> tuple[Row, ...]:
    rows, old, new = [], 0, 0
    for line in hunks.split(b"\n"):
        if header := _HUNK.match(line):
            old, new = int(header[1]), int(header[2])
        elif line[:1] in (b" ", b"-", b"+"):
            mark = line[:1].decode()
            rows.append(Row(mark, old if mark == "-" else new))
            old, new = old + (mark != "+"), new + (mark != "-")
    return tuple(rows)
