"""Applying patches, to a tree or to the files on disk."""

import os

from impanel.git.repository import Repository
from impanel.git.snapshots import temporary_index
from impanel.git.tree import Tree

# The user's settings would otherwise have git alter the lines, or match others.
_APPLY = ("apply", "--whitespace=nowarn", "--no-ignore-whitespace")


def find_tree(repository: Repository, id: str) -> Tree | None:
    """The tree with this id, or None once git has pruned it because no commit holds it."""
    found = repository.line("rev-parse", "--verify", "--quiet", f"{id}^{{tree}}", ok=(0, 1, 128))
    return Tree(repository, found) if found else None


def patched_tree(base: Tree, patch: bytes) -> Tree:
    with temporary_index(base.repository, base) as index:
        index.run(*_APPLY, "--cached", stdin=patch)
        return index.tree()


def patch_paths(repository: Repository, patch: bytes) -> list[str]:
    """The paths that git reads from a patch. Reversing it adds a renamed file's old name."""
    command = (*_APPLY, "--numstat", "-z")
    rows = repository.rows(*command, stdin=patch) + repository.rows(*command, "-R", stdin=patch)
    return list(dict.fromkeys(os.fsdecode(row.split(b"\t", 2)[2]) for row in rows))


def apply_on_disk(repository: Repository, patch: bytes, *, only_check: bool = False) -> None:
    repository.run(*_APPLY, *(["--check"] if only_check else []), stdin=patch)
