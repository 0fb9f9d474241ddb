"""Finding the commit that a change starts from, and whether that may be wrong."""

from collections.abc import Sequence
from typing import NamedTuple

from impanel.domain.errors import InputError, ShallowError
from impanel.git import Repository, refs
from impanel.git.refs import Branch

DEEPEN = "run `git fetch --unshallow`, or check out with `fetch-depth: 0`"
_HOW_TO_NAME_BASE = (
    "fetch the branch that this one is merged into (`git fetch origin "
    "main:refs/remotes/origin/main`, or `fetch-depth: 0`) and name it with --base, or name the "
    "change with --commit or --commits. `--base HEAD` reads only uncommitted work"
)
_MAIN_NAMES = ("main", "master", "trunk")


class Base(NamedTuple):
    commit: str | None  # None before the first commit
    name: str = ""  # of the revision that it was found by
    doubt: InputError | None = None  # why the true base may be another, and what to do


def named_base(repository: Repository, name: str, heads: Sequence[str], head_name: str) -> Base:
    """Where `heads` parted from the revision `name`. They are several during a merge."""
    tip = repository.commit(name)
    if not heads:
        return Base(tip, name)
    if found := _merge_base(repository, name, tip, heads, head_name):
        return found
    raise InputError(f"{name} and {head_name} share no history, so there is no change between them")


def default_base(repository: Repository, heads: Sequence[str], *, edited: bool) -> Base:
    """Where `heads` parted from the default branch. `edited`: a tracked file has changes."""
    if not heads:
        unborn = InputError("HEAD has no commit, though the repository has some: check one out")
        return Base(None, doubt=unborn if refs.has_commits(repository) else None)
    branches, doubt = _default_branches(repository), None
    for branch in branches:
        if found := _merge_base(repository, str(branch), branch.tip, heads, "HEAD"):
            is_own = found.commit == heads[0] or branch.name == refs.current_branch(repository)
            if _is_only_choice(repository, branch) or (
                is_own and _may_be_topic(repository, branch, branches, edited=edited)
            ):
                doubt = doubt or _unknown(f"{branch} may be the very branch that is under review")
            return found._replace(doubt=doubt or found.doubt)
        doubt = doubt or _unknown(f"{branch} and HEAD share no history")
    return Base(heads[0], doubt=doubt or _unknown("this checkout has no default branch"))


def already_accepted(repository: Repository, commits: Sequence[str]) -> list[str]:
    """Those of `commits` that a default branch holds, or the current branch's upstream."""
    branches = _default_branches(repository)
    if branches and branches[0].name == refs.current_branch(repository):
        branches = [branch for branch in branches if branch.name == branches[0].name]
    tips = [branch.tip for branch in branches]
    tips += filter(None, [repository.find_commit("@{upstream}")])
    return [it for it in commits if any(refs.is_ancestor(repository, it, tip) for tip in tips)]


def _default_branches(repository: Repository) -> list[Branch]:
    found = refs.default_branches(repository)
    last = {branch.name for branch in found if _is_only_choice(repository, branch)}
    return sorted(found, key=lambda branch: branch.name in last)


def _is_only_choice(repository: Repository, branch: Branch) -> bool:
    """Whether the remote's HEAD may name a topic only because just that was cloned."""
    return (
        branch.declared
        and branch.name not in _MAIN_NAMES
        and _in_single_branch_clone(repository, branch)
    )


def _may_be_topic(
    repository: Repository, branch: Branch, candidates: Sequence[Branch], *, edited: bool
) -> bool:
    """Whether the branch that is checked out may only look like the default branch."""
    rivals = {each.name for each in candidates if each.name in _MAIN_NAMES} - {branch.name}
    if branch.declared:
        # A clone of a working copy takes whatever was checked out there for the default.
        is_odd = bool(rivals) and branch.name not in (*_MAIN_NAMES, "develop")
        return (is_odd or repository.is_shallow()) and not edited and refs.was_fetched(repository)
    if repository.is_shallow() or _in_single_branch_clone(repository, branch):
        return True
    fetched, theirs = refs.was_fetched(repository), refs.branch_names(repository, remote=True)
    if branch.remote is None and (fetched or theirs):
        return True  # the name of a local branch says nothing of commits that came from elsewhere
    if branch.name == "develop":
        rivals = (theirs | refs.branch_names(repository, remote=False)) - {branch.name}
    return branch.name != "main" and (fetched or bool(rivals))


def _in_single_branch_clone(repository: Repository, branch: Branch) -> bool:
    return branch.remote is not None and not refs.fetches_all_branches(repository, branch.remote)


def _merge_base(
    repository: Repository, name: str, tip: str, heads: Sequence[str], head_name: str
) -> Base | None:
    """The merge base of `tip` and `heads`, or None for unrelated histories."""
    found = repository.merge_base(tip, *heads)
    lack = f"the merge base of {name} and {head_name}: {DEEPEN}"
    if found is None:
        if repository.is_shallow():
            raise ShallowError(f"this shallow clone lacks {lack}")
        return None
    if refs.hides_history(repository, [tip, *heads], found):
        return Base(found, name, ShallowError(f"this shallow clone may lack {lack}"))
    return Base(found, name)


def _unknown(why: str) -> InputError:
    return InputError(f"{why}, so the base of the change is unknown: {_HOW_TO_NAME_BASE}")
