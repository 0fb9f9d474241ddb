"""A merge that is being concluded, and what git would have made of it alone."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from impanel.git.repository import Repository
from impanel.git.snapshots import hook_environment, merged_by_file, with_our_side
from impanel.git.tree import Tree

_AUTHOR = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "impanel"), ("EMAIL", "impanel@localhost"), ("DATE", "@0 +0000"))
}


class Merge(NamedTuple):
    marked: Tree  # with conflict markers, as git leaves it to a person
    clean: Tree  # with our version of each file that conflicts


def merge_heads(repository: Repository) -> list[str]:
    """The commits that are being merged into HEAD; none outside a merge."""
    try:
        named = repository.git_path("MERGE_HEAD").read_text("ascii", errors="replace").split()
    except FileNotFoundError:  # git runs the pre-merge-commit hook before it writes that file
        found = (re.fullmatch("GITHEAD_([0-9a-f]+)", name) for name in hook_environment(repository))
        named = sorted(each[1] for each in found if each)
    return [commit for name in named if (commit := repository.find_commit(name))]


def automatic_merge(repository: Repository, head: str, others: Sequence[str]) -> Merge:
    """`others` merged into `head` one after the other. Only objects are written."""
    merge = _merge(repository, head, others[0])
    if len(others) == 1:
        return merge
    arguments = ("commit-tree", "--no-gpg-sign", "-p", head, "-p", others[0], merge.clean.id)
    joined = repository.run(*arguments, env=_AUTHOR).decode().strip()
    return automatic_merge(repository, joined, others[1:])


def _merge(repository: Repository, ours: str, theirs: str) -> Merge:
    base = repository.merge_base(ours, theirs)
    if base is None:
        own = Tree.of(repository, ours)
        return Merge(own, own)
    arguments = ("merge-tree", "--write-tree", "-z", "--no-messages", ours, theirs)
    output = repository.run(*arguments, ok=(0, 1, 128, 129))
    if not output:  # git before 2.38 cannot merge lines without a working tree
        by_file = merged_by_file(repository, base, ours, theirs)
        return Merge(by_file, by_file)
    tree, *unmerged = filter(None, output.split(b"\0"))
    marked = Tree(repository, tree.decode())
    return Merge(marked, with_our_side(marked, unmerged) if unmerged else marked)
