"""Applying patches, to a tree or to the files on disk."""

import os
import tempfile

from impanel.domain.text import decode_output
from impanel.git.repository import Repository
from impanel.git.tree import Tree

# The user's settings would otherwise have git alter the lines, or match others.
_APPLY = ("apply", "--whitespace=nowarn", "--no-ignore-whitespace")


def find_tree(repository: Repository, id: str) -> Tree | None:
    """The tree with this id, or None once git has pruned it because no commit holds it."""
    found = repository.line("rev-parse", "--verify", "--quiet", f"{id}^{{tree}}", ok=(0, 1, 128))
    return Tree(repository, found) if found else None


def changed_paths(base: Tree, head: Tree) -> tuple[str, ...]:
    listing = head.repository.run("diff-tree", "-r", "-z", "--name-only", base.id, head.id)
    return tuple(map(decode_output, listing.split(b"\0")[:-1]))


def patched_tree(base: Tree, patch: bytes) -> Tree:
    repository = base.repository
    with tempfile.TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        repository.run("read-tree", base.id, env=env)
        repository.run(*_APPLY, "--cached", stdin=patch, env=env)
        return Tree(repository, repository.run("write-tree", env=env).decode().strip())


def patch_paths(repository: Repository, patch: bytes) -> list[str]:
    """The paths that git reads from a patch. Reversing it adds a renamed file's old name."""
    rows = b"".join(
        repository.run(*_APPLY, "--numstat", "-z", *way, stdin=patch) for way in ((), ("-R",))
    )
    return list(
        dict.fromkeys(os.fsdecode(row.split(b"\t", 2)[2]) for row in rows.split(b"\0")[:-1])
    )


def apply_on_disk(repository: Repository, patch: bytes, *, only_check: bool = False) -> None:
    repository.run(*_APPLY, *(["--check"] if only_check else []), stdin=patch)
