"""Writing a tree as plain files, with no `.git` and without running filters or hooks."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from impanel.domain.text import decode_output
from impanel.git.repository import GitError
from impanel.git.tree import EXECUTABLE, SUBMODULE, SYMLINK, Entry, Tree, is_storable


def export(tree: Tree, folder: Path) -> None:
    """Write the tree into an empty folder. A submodule becomes an empty folder."""
    entries = tree.listed(os.fsdecode)
    try:
        # Every folder exists before any link does, so nothing is written through a link.
        for path, entry in entries:
            if not is_storable(path):
                raise GitError(f"the revision holds a path that git would refuse: {path!r}")
            place = folder / path
            (place if entry.mode == SUBMODULE else place.parent).mkdir(parents=True, exist_ok=True)
        stored = [(path, entry) for path, entry in entries if entry.mode != SUBMODULE]
        for (path, entry), content in zip(stored, _contents(tree, stored), strict=True):
            _create(folder / path, entry.mode, content)
    except OSError as error:
        raise GitError(f"cannot write {error.filename or folder}: {error.strerror}") from None


def link_targets(tree: Tree) -> dict[str, str]:
    links = {path: entry for path, entry in tree.entries.items() if entry.mode == SYMLINK}
    return dict(zip(links, map(decode_output, _contents(tree, links.items())), strict=True))


def _create(file: Path, mode: str, content: bytes) -> None:
    if mode == SYMLINK:
        file.symlink_to(os.fsdecode(content.partition(b"\0")[0]))
        return
    with file.open("xb") as opened:
        opened.write(content)
    if mode == EXECUTABLE:
        file.chmod(0o755)


def _contents(tree: Tree, entries: Collection[tuple[str, Entry]]) -> Iterator[bytes]:
    """Each entry's content, one at a time, so a large tree is never held in memory."""
    with tempfile.TemporaryFile() as asked:
        asked.write("".join(f"{entry.blob}\n" for _, entry in entries).encode())
        asked.seek(0)
        command = ("cat-file", "--batch", "--buffer")
        with tree.repository.start(*command, stdin=asked, stderr=subprocess.DEVNULL) as git:
            assert git.stdout is not None
            for path, _ in entries:
                size = git.stdout.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise GitError(f"the content of {path} is not in this clone")
                yield git.stdout.read(int(size) + 1)[:-1]
