"""Signs that something which we cannot parse now provides a removed name."""

import posixpath
import re
from collections.abc import Sequence
from functools import cached_property

from impanel.analysers.edits import Edit
from impanel.analysers.mentions import Mentions
from impanel.analysers.scopes import Gone
from impanel.change.kinds import suffix
from impanel.syntax import family_of

_PROSE = ("md", "markdown", "mdx", "rst", "adoc")
_BUILD_SCRIPT = re.compile(r"(?:^|/)(?:setup\.py|build\.rs|[\w.-]*\.config\.[cm]?[jt]s)$")
_NAMES_DEPENDENCIES = re.compile(
    r"(?:^|/)(?:requirements[\w./-]*|pyproject\.toml|setup\.(?:py|cfg)|Pipfile|go\.(?:mod|work)"
    r"|pom\.xml|[\w.]*\.gradle(?:\.kts)?|[\w.]*versions\.toml|\.gitmodules|\.gitignore)$"
)
_REDIRECTS_IMPORTS = re.compile(r"sys\.(?:modules\[|modules\.setdefault|meta_path)|__path__")
_PLAIN_FOLDERS = frozenset(("src", "lib", "main", "java", "com", "org", "net", "io", "internal"))
# Their names are those of the package, whichever of its files defines them.
_BY_PACKAGE = ("go", "java")


class Substitutes:
    """Another language, generated code, a new dependency, a link or a submodule."""

    def __init__(self, edits: Sequence[Edit], head: Mentions) -> None:
        self._edits = edits
        self._head = head

    def doubt(self, gone: Gone) -> str:
        """As a sentence, or empty."""
        if gone.module in self._head.modules and family_of(gone.home.path) not in _BY_PACKAGE:
            return ""  # the module is there, and we have read it
        found = self._in_its_place(gone) or next(
            (edit.path for edit in self._edits if self._speaks_of(edit, gone)), None
        )
        return f"{found} may provide it in another way." if found else ""

    def _in_its_place(self, gone: Gone) -> str | None:
        head, stem = self._head, _stem(gone.module)
        others = (path for path in self._by_stem.get(stem, ()) if path != gone.home.path)
        if found := next((path for path in others if _may_be_code(path, gone)), None):
            return found
        path = gone.home.path
        while path and (path not in head.tree.entries or head.has(path)):
            path = posixpath.dirname(path)
        package = f"{gone.module}/package.json"
        return path or (package if head.has(package) else None)

    def _speaks_of(self, edit: Edit, gone: Gone) -> bool:
        """Whether the change writes about the name's module where a build would read it."""
        if family_of(edit.path) == family_of(gone.home.path) and not _BUILD_SCRIPT.search(
            edit.path
        ):
            return edit.path in self._redirecting
        words = {gone.name, posixpath.basename(_stem(gone.module))}
        if _NAMES_DEPENDENCIES.search(edit.path):
            words |= set(gone.module.split("/")) - _PLAIN_FOLDERS
        if self._head.has(gone.home.path):
            words = {gone.name}
        return not self._added_words[edit.path].isdisjoint(map(str.lower, words))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem: dict[str, list[str]] = {}
        for path in self._head.tree.entries:
            by_stem.setdefault(_stem(path), []).append(path)
        return by_stem

    @cached_property
    def _added_words(self) -> dict[str, set[str]]:
        return {
            edit.path: set(re.findall(r"\w+", edit.added_text.lower()))
            if _is_read_by_builds(edit.path)
            else set()
            for edit in self._edits
        }

    @cached_property
    def _redirecting(self) -> set[str]:
        return {edit.path for edit in self._edits if _REDIRECTS_IMPORTS.search(edit.added_text)}


def _stem(path: str) -> str:
    """`a/b` for `a/b.ios.js` and `a/b.py.in`."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def _is_read_by_builds(path: str) -> bool:
    return suffix(path) not in _PROSE and not re.search(r"(?i)change|news|history", path)


def _may_be_code(path: str, gone: Gone) -> bool:
    """Whether an import of the module may find this file, or something that is made from it."""
    name = posixpath.basename(path)
    companion = re.search(r"\.(?:test|spec|stories|module)\.|\.(?:s?css|less|html|snap|txt)$", name)
    same_language = family_of(path) == family_of(gone.home.path)
    return (
        not companion and suffix(path) not in _PROSE and (name.count(".") > 1 or not same_language)
    )
