"""The files that declare dependencies. A proof borrows what is installed, and cannot test them."""

import re
from collections.abc import Iterable

from impanel.change.kinds import is_test
from impanel.change.selection import LOCK_FILES
from impanel.git import Tree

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


def are_edited(base: Tree, head: Tree) -> bool:
    """Whether a manifest or a lock file differs between two trees."""
    return any(
        declares_dependencies(path) for path, _ in base.entries.items() ^ head.entries.items()
    )


def is_declared(name: str, tree: Tree) -> bool:
    """Whether a manifest or a lock file names a package, given the name that code imports."""
    files = list(filter(declares_dependencies, tree.entries))
    spellings = [name, name.replace("_", "-"), name.title()]
    return bool(files and tree.grep(spellings, words=True, under=files))
