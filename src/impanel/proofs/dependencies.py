"""The files that declare dependencies. A proof borrows what is installed, and cannot test them."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from impanel.change.kinds import is_test
from impanel.change.selection import LOCK_FILES
from impanel.git import Tree
from impanel.git.exporting import checkouts_of, with_submodules
from impanel.git.tree import SUBMODULE

if TYPE_CHECKING:  # every review loads this module, and few need the sandbox's code
    from impanel.proofs.reading import Reading

_MANIFEST = re.compile(
    r"(?:^|/)(?:pyproject\.toml|setup\.(?:py|cfg)|pipfile|environment\.ya?ml|package\.json"
    r"|pnpm-workspace\.yaml|go\.(?:mod|work)|cargo\.toml|gemfile|composer\.json|pom\.xml"
    r"|build\.gradle(?:\.kts)?|conanfile\.(?:py|txt)|vcpkg\.json"
    r"|(?:requirements/[^/]*|[^/]*(?:requirements|constraints)[^/]*)\.(?:txt|in))$"
)
_MOST_NAMED = 3


def declares_dependencies(path: str) -> bool:
    """Whether it is a manifest or a lock file."""
    lower = path.lower()
    return lower.rpartition("/")[2] in LOCK_FILES or bool(_MANIFEST.search(lower))


def untested(paths: Iterable[str]) -> str:
    """The sentence for a change to these files, or "" if none of them declares dependencies."""
    files = sorted({path for path in paths if declares_dependencies(path) and not is_test(path)})
    if not files:
        return ""
    more = f" and {len(files) - _MOST_NAMED} more" if len(files) > _MOST_NAMED else ""
    return (
        f"Any change to the dependencies in {', '.join(files[:_MOST_NAMED])}{more} is untested, "
        "since proofs borrow what is installed."
    )


def lacking(base: Tree, head: Tree, before: "Reading", after: "Reading") -> str | None:
    """The package whose absence explains why a test fails on the change, if there is one.

    An import that the change itself broke is no such package, and nor is one of new code.
    """
    gone, new = base.entries.keys() - head.entries, head.entries.keys() - base.entries
    differing = base.entries.items() ^ head.entries.items()
    edited = any(declares_dependencies(path) for path, _ in differing)
    for name in after.missing:
        unexplained = not _is_among(name, gone) and (edited or not before.passed)
        if unexplained or is_declared(name, head):
            return name
    if before.passed:
        outdated = [name for name in after.outdated if edited and name not in after.missing]
        return next((name for name in outdated if not _is_own(name, head)), None)
    return next((name for name in before.missing if not _is_among(name, new)), None)


def empty_new_submodule(base: Tree, head: Tree) -> str | None:
    """A submodule that the change adds and whose files are not here, so that only it lacks them."""
    before, after = (
        {path for path, entry in tree.entries.items() if entry.mode == SUBMODULE}
        for tree in (base, head)
    )
    if not (new := sorted(after - before)):
        return None
    parts = with_submodules(head, checkouts_of(head.repository))
    files = [path for _, listing in parts[1:] for path, _ in listing]
    return next((it for it in new if not any(path.startswith(f"{it}/") for path in files)), None)


def _is_among(name: str, paths: Iterable[str]) -> bool:
    """Whether one of these files is the module of this name, or is in its folder."""
    pattern = re.compile(rf"(?:^|/){re.escape(name.rpartition('/')[2])}(?:/|\.\w+$)")
    return any(map(pattern.search, paths))


def _is_own(name: str, tree: Tree) -> bool:
    """Whether it is a top-level module of the tree, and not one that shares a dependency's name."""
    pattern = re.compile(rf"((?:.*/)?){re.escape(name.rpartition('/')[2])}(?:/|\.py$)")
    found = filter(None, map(pattern.match, tree.entries))
    return any(f"{each[1]}__init__.py" not in tree.entries for each in found)


def is_declared(name: str, tree: Tree) -> bool:
    """Whether a manifest or a lock file names a package, given the name that code imports."""
    files = list(filter(declares_dependencies, tree.entries))
    spellings = [name, name.replace("_", "-"), name.title()]
    return bool(files and tree.grep(spellings, words=True, under=files))
