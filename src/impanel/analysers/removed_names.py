"""Finding code that still uses a name which the change removed or renamed.

Major where the using file's imports or package lead to the file that lost the name. Minor where
nothing in the repository defines the name any more, and it is too specific to be a library's.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from impanel.analysers.edits import Edit, Skip
from impanel.analysers.name_index import NameIndex, ParsedFile, Removal, Route, module_of, removals
from impanel.analysers.purpose import in_template_folder, is_sample, is_template
from impanel.analysers.routes import ROUTES, requires_name
from impanel.analysers.syntax_errors import RECODED
from impanel.change import Change
from impanel.change.kinds import suffix
from impanel.domain.findings import Finding, Severity
from impanel.syntax import Reference, SymbolKind, TooComplex, family_of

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
_MOST_FILES = 60  # a name in more is too common to read every file that has it
_MOST_USES = 20  # of one name in one file
_COMPOUND = re.compile(r"[a-z0-9][A-Z]|[A-Za-z0-9]_[A-Za-z]")
# Ways in which a module offers names that it does not spell out.
_DYNAMIC = re.compile(
    r"^(?:def )?__getattr__\b|\b(?:globals|locals|vars)\(\)|\bsys\.modules\[|^\s*exec\("
    r"|module\.exports = (?!\{)|module\.exports = \{[^}]*\.\.\.|\.\.\.require|^export = "
    r"|\bexports\[|\((?:module\.)?exports,|, exports\)|\binclude!\(|\bpaste!",
    re.MULTILINE,
)
_IMPORTS_BY_NAME = ("python", "ecmascript", "go")


class Substitutes:
    """Finds what may replace a module: other or generated code, a dependency, link or submodule."""

    def __init__(self, edits: Sequence[Edit], head: NameIndex) -> None:
        self._edits = edits
        self._head = head

    def doubt(self, gone: Removal) -> str:
        """A sentence that names what may still provide the name, or an empty one."""
        if gone.module in self._head.modules and family_of(gone.origin.path) not in _BY_PACKAGE:
            return ""  # the module is there, and we have read it
        mentioning = (edit.path for edit in self._edits if self._mentions(edit, gone))
        found = self._replacement(gone) or next(mentioning, None)
        return f"{found} may provide it in another way." if found else ""

    def _replacement(self, gone: Removal) -> str | None:
        head, stem = self._head, _stem(gone.module)
        others = (path for path in self._by_stem.get(stem, ()) if path != gone.origin.path)
        if found := next((path for path in others if _may_be_code(path, gone)), None):
            return found
        path = gone.origin.path
        while path and (path not in head.tree.entries or head.tree.has_file(path)):
            path = posixpath.dirname(path)
        package = f"{gone.module}/package.json"
        return path or (package if head.tree.has_file(package) else None)

    def _mentions(self, edit: Edit, gone: Removal) -> bool:
        """Whether the edit mentions the name or its module where a build would read it."""
        same_language = family_of(edit.path) == family_of(gone.origin.path)
        if same_language and not _BUILD_SCRIPT.search(edit.path):
            return edit.path in self._redirecting
        words = {gone.name, posixpath.basename(_stem(gone.module))}
        if _NAMES_DEPENDENCIES.search(edit.path):
            words |= set(gone.module.split("/")) - _PLAIN_FOLDERS
        if self._head.tree.has_file(gone.origin.path):
            words = {gone.name}
        return not self._added_words.get(edit.path, set()).isdisjoint(map(str.lower, words))

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        by_stem: dict[str, list[str]] = {}
        for path in self._head.tree.entries:
            by_stem.setdefault(_stem(path), []).append(path)
        return by_stem

    @cached_property
    def _added_words(self) -> dict[str, set[str]]:
        read = (edit for edit in self._edits if _is_read_by_builds(edit.path))
        return {edit.path: set(re.findall(r"\w+", edit.added_text.lower())) for edit in read}

    @cached_property
    def _redirecting(self) -> set[str]:
        return {edit.path for edit in self._edits if _REDIRECTS_IMPORTS.search(edit.added_text)}


def _stem(path: str) -> str:
    """`a/b` for `a/b.ios.js` and `a/b.py.in`."""
    folder, name = posixpath.split(path)
    return posixpath.join(folder, name.partition(".")[0])


def _is_read_by_builds(path: str) -> bool:
    return suffix(path) not in _PROSE and not re.search(r"(?i)change|news|history", path)


def _may_be_code(path: str, gone: Removal) -> bool:
    """Whether an import of the module may find this file, or something that is made from it."""
    name = posixpath.basename(path)
    companion = re.search(r"\.(?:test|spec|stories|module)\.|\.(?:s?css|less|html|snap|txt)$", name)
    same_language = family_of(path) == family_of(gone.origin.path)
    if companion or suffix(path) in _PROSE:
        return False
    return name.count(".") > 1 or not same_language


def find_forgotten_uses(change: Change, edits: Sequence[Edit], skip: Skip) -> list[Finding]:
    if change.base is None or change.head is None:
        return []
    gone: list[Removal] = []
    for edit in edits:
        try:
            gone += removals(edit, change.base)
        except TooComplex as reason:
            skip(edit.path, str(reason))
    head = NameIndex(change.head, gone)
    substitutes = Substitutes(edits, head)
    found = [(each.name, use) for each in gone for use in _forgotten(each, head, substitutes)]
    best: dict[tuple[str, str], Finding] = {}
    found.sort(key=lambda row: (row[1].severity.rank, row[1].confidence != "high"))
    for name, finding in found:
        best.setdefault((finding.file, name), finding)
    return list(best.values())


def _forgotten(gone: Removal, head: NameIndex, substitutes: Substitutes) -> Iterator[Finding]:
    family = family_of(gone.origin.path) or ""
    paths = head.paths(gone)
    common = len(paths) > _MOST_FILES
    if common:
        paths = [path for path in paths if _is_near(gone, path, head.texts[path])]
    files = [file for file in map(head.file, paths) if file]
    definers = [file for file in files if _defines(file, gone)]
    if not files or _is_still_there(gone, family, definers, head):
        return
    undefined = not common and not definers and len(files) == len(paths)
    providers = (file for file in files if file in definers or file.imports(gone.name))
    gone = replace(gone, providers=tuple(module_of(file.path) for file in providers))
    route_of = ROUTES.get(family) if gone.owner is None else None
    for user in files if route_of or undefined else ():
        uses = [] if user in definers else _free_uses(gone, user, head.uses(user, gone.name))
        uses = uses[:_MOST_USES]
        routes = {use: way for use in uses if route_of and (way := route_of(gone, user, use, head))}
        if routes:
            route = min(routes.values(), key=lambda each: bool(each.doubt))
            doubt = route.doubt or _doubt_about(user.path) or substitutes.doubt(gone)
            yield _finding(gone, user, list(routes), route._replace(doubt=doubt))
        elif likely := [use for use in uses if undefined and _is_likely(gone, family, user, use)]:
            yield _finding(gone, user, likely, None)


def _doubt_about(path: str) -> str:
    if is_sample(path) or is_template(path) or in_template_folder(path):
        return "This file may be a test's input or a template, which is never run from here."
    return ""


def _is_near(gone: Removal, path: str, text: str) -> bool:
    module = gone.origin.package or posixpath.basename(module_of(gone.origin.path))
    return _are_neighbours(gone.origin.path, path) or module in text


def _are_neighbours(one: str, other: str) -> bool:
    return posixpath.dirname(one) == posixpath.dirname(other)


def _defines(file: ParsedFile, gone: Removal) -> bool:
    """Whether the file defines the name. A method does not replace a function."""
    return any(
        each.name == gone.name
        and each.kind is not SymbolKind.IMPLEMENTATION
        and (gone.owner is not None or each.kind not in (SymbolKind.METHOD, SymbolKind.FIELD))
        for each in file.source.definitions
    )


def _is_still_there(
    gone: Removal, family: str, definers: list[ParsedFile], head: NameIndex
) -> bool:
    """Whether its module or package offers the name in another way."""
    if gone.owner is not None:
        return False
    if family in _BY_PACKAGE:
        near = (path for path in head.paths(gone) if _are_neighbours(gone.origin.path, path))
        if any(file is None or _hides_definition(file, gone) for file in map(head.file, near)):
            return True
    if family == "go":
        return any(_are_neighbours(gone.origin.path, file.path) for file in definers)
    if family == "java":
        return any(file.package == gone.origin.package for file in definers)
    if f"{gone.module}/{gone.name}" in head.modules:
        return True
    paths = (path for path in head.modules.get(gone.module, ()) if family_of(path) == family)
    return any(
        file is None or file in definers or _may_offer(file, gone, bool(definers))
        for file in map(head.file, paths)
    )


def _may_offer(file: ParsedFile, gone: Removal, defined_elsewhere: bool) -> bool:
    stars = {each.module for each in file.source.imports if "*" in each.names}
    new_stars = stars - {each.module for each in gone.origin.source.imports}
    if new_stars or (stars and defined_elsewhere) or _DYNAMIC.search(file.text):
        return True
    name = re.escape(gone.name)
    exported = re.search(rf"exports\.{name} *=|[\"']{name}[\"']:", file.text)
    if exported or _hides_definition(file, gone):
        return True
    uses = file.source.references([gone.name])
    return any(use.imported or not (use.called or use.qualifier) for use in uses)


def _hides_definition(file: ParsedFile, gone: Removal) -> bool:
    """Whether it defines the name inside a macro, or in a part that does not parse."""
    keyword = r"class|const|def|enum|fn|func|function\*?|interface|record|struct|type"
    defining = re.compile(rf"\b(?:{keyword}) +{re.escape(gone.name)}\b")
    uses = file.source.references([gone.name])
    return any(defining.search(file.lines[use.line - 1]) for use in uses)


def _free_uses(gone: Removal, user: ParsedFile, uses: list[Reference]) -> list[Reference]:
    """The uses, without those that may mean the file's own variable, parameter or attribute."""
    if not uses:
        return uses
    name = re.escape(gone.name)
    bound = rf"\b{name}(?:, \w+)*\s*(?::=|=(?![=>])|:(?!:))|\b(?:var|let|const|for|as) {name}\b"
    if family_of(user.path) == "go":
        bound += rf"|(?:^|[(,\[])\s*(?:\w+, )*{name}(?:, \w+)* +[\w*\[.]"
    if gone.owner is not None:
        return [] if re.search(rf"{bound}|[\"':]{name}\b(?!\()", user.text) else uses
    lines = (user.lines[use.line - 1] for use in uses if not use.imported and use.qualifier is None)
    if any(re.search(bound, line) for line in lines):
        return [use for use in uses if use.imported or use.qualifier is not None]
    return uses


def _is_likely(gone: Removal, family: str, user: ParsedFile, use: Reference) -> bool:
    imported = {name for each in user.source.imports for name in each.names}
    imported |= {re.split(r"[./:]", each.module)[-1] for each in user.source.imports}
    specific = gone.new_name is not None or _COMPOUND.search(gone.name) is not None
    if gone.owner is not None:
        return specific and _is_likely_member(gone, family, user, use, imported)
    if family in _IMPORTS_BY_NAME:  # through a module that re-exports all of another's names
        reexported = any(
            requires_name(user, each, gone.name) and _is_local(each.module, gone)
            for each in user.source.imports
        )
        here = user.path == gone.origin.path and use.called and family != "python"
        return use.qualifier is None and specific and (reexported or here) and bool(gone.definition)
    is_type = gone.name[0].isupper() and _are_neighbours(gone.origin.path, user.path)
    reached = use.qualifier is None and gone.name not in imported
    return (specific or is_type) and reached and not use.imported


def _is_likely_member(
    gone: Removal, family: str, user: ParsedFile, use: Reference, imported: set[str]
) -> bool:
    if use.qualifier == gone.owner:
        return True
    if use.qualifier is None:
        return use.called and family not in _IMPORTS_BY_NAME and f"{gone.owner}" in user.text
    if use.qualifier in imported or use.qualifier[:1].isupper():
        return False  # a member of another module or class
    if family == "go" and _are_neighbours(gone.origin.path, user.path):
        return True
    is_method = gone.definition is not None and gone.definition.kind is SymbolKind.METHOD
    knows_owner = re.search(rf"\b{gone.owner}\b", user.text) is not None
    renamed = gone.new_name is not None and (is_method or knows_owner)
    return renamed or (knows_owner and is_method and not _inherits(gone))


def _inherits(gone: Removal) -> bool:
    """Whether the name's class has a parent, which may still have the method."""
    return any(
        each.name == gone.owner and re.search(r"[(:<]|\b(?:extends|for)\b", each.signature)
        for each in gone.origin.source.definitions
    )


def _is_local(module: str, gone: Removal) -> bool:
    is_relative = module.startswith((".", "@/", "~/"))
    return is_relative or module.split(".")[0] in gone.origin.path.split("/")


def _finding(
    gone: Removal, user: ParsedFile, uses: list[Reference], route: Route | None
) -> Finding:
    first = min(uses, key=lambda use: (use.imported, not use.called, use.line))
    lines = ", ".join(map(str, sorted({use.line for use in uses})))
    if gone.new_name:
        action, fix = f"renamed it to `{gone.new_name}` in", f"Use `{gone.new_name}` here too."
    else:
        action, fix = "removed it from", f"Update this use, or keep `{gone.name}`."
    place = f" at line {gone.definition.line}" if gone.definition else ""
    before = f"Before the change, {gone.origin.path} offered `{gone.name}`{place}."
    recoded = user.recoded or gone.origin.recoded
    if route is None:
        now = "Nothing in the repository defines it now, so this fails unless a library does."
    elif doubt := route.doubt or (RECODED if recoded else ""):
        now = f"{route.way} So this should fail to import, compile or run. {doubt}"
    else:
        now = f"{route.way} So this fails to import, compile or run."
    is_major = route is not None and not recoded
    return Finding(
        Severity.MAJOR if is_major else Severity.MINOR,
        user.path,
        f"`{gone.name}` is still used here, but the change {action} {gone.origin.path}",
        first.line,
        evidence=f"{before} {now} Lines that use it: {lines}.",
        suggested_fix=fix,
        confidence="high" if route and is_major and not route.doubt else "medium",
        rule="removed-name",
        heuristic=True,
    )
