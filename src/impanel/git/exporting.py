"""Writing a tree as plain files, with no `.git` and without running filters or hooks."""

import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from impanel.domain.text import decode_output
from impanel.git.repository import GitError, Repository
from impanel.git.tree import EXECUTABLE, SUBMODULE, SYMLINK, Tree


class _Row(NamedTuple):
    path: str  # as the file system spells it
    mode: str
    blob: str


def export(tree: Tree, folder: Path) -> None:
    """Write the tree into an empty folder. A submodule becomes an empty folder."""
    rows = _rows(tree)
    try:
        # Every folder exists before any link does, so nothing is written through a link.
        for row in rows:
            if not {"", ".", "..", ".git"}.isdisjoint(row.path.lower().split("/")):
                raise GitError(f"the revision holds a path that git would refuse: {row.path!r}")
            place = folder / row.path
            (place if row.mode == SUBMODULE else place.parent).mkdir(parents=True, exist_ok=True)
        stored = [row for row in rows if row.mode != SUBMODULE]
        for row, content in _contents(tree.repository, stored):
            _create(folder / row.path, row.mode, content)
    except OSError as error:
        raise GitError(f"cannot write {error.filename or folder}: {error.strerror}") from None


def link_targets(tree: Tree) -> dict[str, str]:
    links = [_Row(path, *entry) for path, entry in tree.entries.items() if entry.mode == SYMLINK]
    return {row.path: decode_output(target) for row, target in _contents(tree.repository, links)}


def _create(file: Path, mode: str, content: bytes) -> None:
    if mode == SYMLINK:
        file.symlink_to(os.fsdecode(content.partition(b"\0")[0]))
        return
    with file.open("xb") as opened:
        opened.write(content)
    if mode == EXECUTABLE:
        file.chmod(0o755)


def _rows(tree: Tree) -> list[_Row]:
    listing = tree.repository.run("ls-tree", "-r", "-z", "--full-tree", tree.id)
    parts = (os.fsdecode(row).partition("\t") for row in listing.split(b"\0")[:-1])
    return [_Row(path, *facts.split()[::2]) for facts, _, path in parts]


def _contents(repository: Repository, rows: Sequence[_Row]) -> Iterator[tuple[_Row, bytes]]:
    """Each row with its content, one at a time, so a large tree is never held in memory."""
    with tempfile.TemporaryFile() as asked:
        asked.write("".join(f"{row.blob}\n" for row in rows).encode())
        asked.seek(0)
        with subprocess.Popen(
            repository.command("cat-file", "--batch", "--buffer"),
            stdin=asked,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=Repository.environment({}),
        ) as git:
            assert git.stdout is not None
            for row in rows:
                size = git.stdout.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise GitError(f"the content of {row.path} is not in this clone")
                yield row, git.stdout.read(int(size) + 1)[:-1]
