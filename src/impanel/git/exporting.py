"""Writing a tree as plain files, with no `.git` and without running filters or hooks."""

import os
import subprocess
import tempfile
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from impanel.domain.text import decode_output
from impanel.git.repository import GitError, Repository
from impanel.git.tree import EXECUTABLE, SUBMODULE, SYMLINK, Entry, Tree, is_storable

Listing = list[tuple[str, Entry]]


def export(tree: Tree, folder: Path) -> None:
    """Write the tree into an empty folder. A submodule becomes an empty folder."""
    write([(tree.repository, tree.listed(os.fsdecode))], folder)


def write(parts: Sequence[tuple[Repository, Listing]], folder: Path) -> None:
    """Write the entries that each repository holds. None of them may exist yet."""
    needed = set()
    for path, entry in (row for _, listing in parts for row in listing):
        if not is_storable(path):
            raise GitError(f"the revision holds a path that git would refuse: {path!r}")
        needed.add(path if entry.mode == SUBMODULE else path.rpartition("/")[0])
    try:
        # Every folder exists before any link does, so nothing is written through a link.
        for path in needed:
            (folder / path).mkdir(parents=True, exist_ok=True)
        for repository, listing in parts:
            stored = [(path, entry) for path, entry in listing if entry.mode != SUBMODULE]
            for (path, entry), content in zip(stored, _contents(repository, stored), strict=True):
                _create(f"{folder}/{path}", entry.mode, content)
    except OSError as error:
        raise GitError(f"cannot write {error.filename or folder}: {error.strerror}") from None


def with_submodules(
    tree: Tree, checkouts: Sequence[Path], under: str = ""
) -> list[tuple[Repository, Listing]]:
    """The entries of the tree, and of each submodule at the commit that the tree names.

    A submodule stays empty if the user has left it so, or if the repository is bare.
    """
    listing = [(under + path, entry) for path, entry in tree.listed(os.fsdecode)]
    parts = [(tree.repository, listing)]
    for path, entry in listing:
        if entry.mode != SUBMODULE or not is_storable(path):
            continue
        places = [checkout / path for checkout in checkouts]
        clones = [Repository(it) for it in places if it.resolve() == it and (it / ".git").exists()]
        if clone := next((clone for clone in clones if clone.find_commit(entry.blob)), None):
            parts += with_submodules(Tree.of(clone, entry.blob), checkouts, f"{path}/")
        elif clones or ((checkouts[0] / ".git").exists() and not places[0].is_dir()):
            raise GitError(
                f"commit {entry.blob[:12]} of the submodule {path} is not in this clone: "
                "fetch it, as `git submodule update --init` does"
            )
    return parts


def checkouts_of(repository: Repository) -> list[Path]:
    """The repository's working folder and, if that is a linked work tree, the main one."""
    root = repository.root.resolve()
    if not (root / ".git").is_file():
        return [root]
    common = repository.run("rev-parse", "--git-common-dir").removesuffix(b"\n")
    shared = (root / os.fsdecode(common)).resolve()
    return [root, shared.parent] if shared.name == ".git" and shared.parent != root else [root]


def working_files(checkout: Path, *, ignored: bool) -> list[str]:
    """The files that git ignores in a working folder, or all the others.

    A folder that is ignored whole is one row, which ends in a slash.
    """
    if not (checkout / ".git").exists():  # a bare repository
        return []
    which = ("--ignored", "--directory") if ignored else ("--cached",)
    rows = Repository(checkout).rows("ls-files", "-z", "--others", "--exclude-standard", *which)
    return list(map(os.fsdecode, rows))


def link_targets(tree: Tree) -> dict[str, str]:
    links = {path: entry for path, entry in tree.entries.items() if entry.mode == SYMLINK}
    targets = _contents(tree.repository, links.items())
    return dict(zip(links, map(decode_output, targets), strict=True))


def _create(file: str, mode: str, content: bytes) -> None:
    """Make one file. Its name is text, since a `Path` for each of thousands is slow."""
    if mode == SYMLINK:
        Path(file).symlink_to(os.fsdecode(content.partition(b"\0")[0]))
        return
    permissions = 0o755 if mode == EXECUTABLE else 0o644
    with os.fdopen(
        os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, permissions), "wb"
    ) as opened:
        opened.write(content)


def _contents(repository: Repository, entries: Collection[tuple[str, Entry]]) -> Iterator[bytes]:
    """Each entry's content, one at a time, so a large tree is never held in memory."""
    with tempfile.TemporaryFile() as asked:
        asked.write("".join(f"{entry.blob}\n" for _, entry in entries).encode())
        asked.seek(0)
        command = ("cat-file", "--batch", "--buffer")
        with repository.start(*command, stdin=asked, stderr=subprocess.DEVNULL) as git:
            assert git.stdout is not None
            for path, _ in entries:
                size = git.stdout.readline().rpartition(b" ")[2].strip()
                if not size.isdigit():
                    raise GitError(f"the content of {path} is not in this clone")
                yield git.stdout.read(int(size) + 1)[:-1]
