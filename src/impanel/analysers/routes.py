"""Following a use of a name through imports to the file that lost it, in each language."""

import builtins
import posixpath
import re
import sys
from collections.abc import Callable, Iterator, Mapping

from impanel.analysers.name_index import (
    NameIndex,
    ParsedFile,
    Removal,
    Route,
    ends_with,
    go_module,
    module_of,
    path_from,
)
from impanel.analysers.rust_paths import rust_route
from impanel.syntax import Import, Reference

_AMBIGUOUS = "Another module has the same path from another root, and the import may mean that one."
_OWN_BUILD = "It belongs to another module of the build, which may use a released version."
_EXPECTS_FAILURE = re.compile(r"try *:|with .*(?:suppress|[rR]aises)\(")
_CONDITION = re.compile(r"(?:if|elif|else|except)\b")


def _python(gone: Removal, user: ParsedFile, use: Reference, head: NameIndex) -> Route | None:
    for each, dotted in _python_sources(gone.name, user, use):
        doubt = _python_doubt(dotted, gone, user, head)
        if doubt is None or _is_renamed_by_package(gone, head):
            continue
        if any(map(_CONDITION.match, _block_headers(user, each.start_line))):
            doubt = "The import stands under a condition, which may never hold."
        elif "*" in each.names and sum("*" in other.names for other in user.source.imports) > 1:
            doubt = "Another `import *` may bring the name in."
        elif use.qualifier and re.search(rf"AttributeError|attr\(.*[\"']{gone.name}\b", user.text):
            doubt = "The file may check that the name is there."
        return Route.through(each, gone, doubt or _shadowing_doubt(user, use))
    return None


def _python_sources(name: str, user: ParsedFile, use: Reference) -> Iterator[tuple[Import, str]]:
    """The imports that the use goes through, each with the module in which it seeks the name."""
    for each in user.source.imports:
        statement = user.statement(each)
        if use.qualifier is None:
            by_star = "*" in each.names and not hasattr(builtins, name)
            if (by_star and not _is_in_try(user, each)) or requires_name(user, each, name):
                yield each, each.module
        elif _is_in_try(user, each):
            continue
        elif statement.lstrip().startswith("from"):
            aliased = re.search(rf"(\w+) as {re.escape(use.qualifier)}\b", statement)
            module = aliased[1] if aliased else use.qualifier
            if module in each.names and _uses_module(user, use, use.qualifier):
                dot = "" if each.module.endswith(".") else "."
                yield each, f"{each.module}{dot}{module}"
        elif _uses_module(user, use, each.names[0] if each.names else each.module):
            yield each, each.module


def _python_doubt(dotted: str, gone: Removal, user: ParsedFile, head: NameIndex) -> str | None:
    """Why the import may not lead to the name's file: empty if it does, None if it cannot."""
    name = dotted.lstrip(".")
    path = name.replace(".", "/")
    if dots := len(dotted) - len(name):
        return "" if path_from(user.path, "../" * (dots - 1) + path) == gone.module else None
    if not ends_with(gone.module, path) or gone.has_provider(path):
        return None
    # An absolute import starts at the top, at a source folder, or beside a script.
    root = gone.module.removesuffix(path)
    is_near = user.path.startswith(root) or ends_with(root, "src/") or root == "lib/"
    if not (is_near or "." in name) or (root and name in sys.stdlib_module_names):
        return None
    if not is_near or head.tree.has_file(f"{root}__init__.py"):
        return f"That holds only if {root or 'the top folder'} is on the import path."
    return _AMBIGUOUS if head.has_similar_module(gone, path) else ""


def _is_renamed_by_package(gone: Removal, head: NameIndex) -> bool:
    """Whether the module is gone, and its package binds the old name to something else."""
    folder, _, name = gone.module.rpartition("/")
    package = None if gone.module in head.modules else head.file(f"{folder}/__init__.py")
    word = re.escape(name)
    bound = rf"\bas {word}\b|^{word} =|^from (?!\. |\.{word} )\S+ import.* {word}\b"
    return package is not None and re.search(bound, package.text, re.MULTILINE) is not None


def _block_headers(user: ParsedFile, number: int) -> Iterator[str]:
    """The lines that open the Python blocks around a line, innermost first."""
    depth = None
    for line in reversed(user.lines[:number]):
        text = line.lstrip()
        indent = len(line) - len(text)
        if text and not text.startswith(("#", ")")) and (depth is None or indent < depth):
            depth = indent
            yield text
        if depth == 0:
            return


def _is_in_try(user: ParsedFile, imported: Import) -> bool:
    return any(map(_EXPECTS_FAILURE.match, _block_headers(user, imported.start_line)))


def requires_name(user: ParsedFile, imported: Import, name: str) -> bool:
    """Whether the import fails without the name: it is not in a `try`, and not an alias."""
    if name not in imported.names:
        return False
    statement = user.statement(imported)
    if user.source.language != "python":  # a name outside the braces is the importer's own
        statement = statement.partition("{")[2]
    elif _is_in_try(user, imported):
        return False
    asked = rf"(?<!\bas )(?<!: )(?<![\w$]){re.escape(name)}(?![\w$]| =)"
    return re.search(asked, statement) is not None


def _uses_module(user: ParsedFile, use: Reference, module: str) -> bool:
    """Whether the use reads `module.name`, with nothing in front, and is no assignment."""
    written = rf"(?<![\w$])(?<![^.]\.){re.escape(module)}\??\.{re.escape(use.name)}(?![\w$])"
    if user.source.language != "go":
        written += "(?! *=[^=])"
    return re.search(written, user.lines[use.line - 1]) is not None


def _shadowing_doubt(user: ParsedFile, use: Reference) -> str:
    """A doubt if the word before the dot may be a variable that hides the module."""
    word = use.qualifier
    if not word:
        return ""
    imports = {each.start_line for each in user.source.imports}
    if any(each.name == word and each.line not in imports for each in user.source.definitions):
        return f"This file also defines `{word}`."
    alone = re.compile(rf"(?<![\w$]){re.escape(word)}(?![\w$]|\??\.)")
    for each in user.source.references([word]):
        if not each.imported and each.qualifier is None and alone.search(user.lines[each.line - 1]):
            return f"`{word}` may be a variable here: see line {each.line}."
    return ""


def _ecmascript(gone: Removal, user: ParsedFile, use: Reference, head: NameIndex) -> Route | None:
    for each in user.source.imports:
        doubt = _specifier_doubt(each.module, gone, user, head)
        if doubt is None:
            continue
        if use.qualifier is None:
            if requires_name(user, each, gone.name):
                return Route.through(each, gone, doubt)
        elif _is_whole_module(user, each, use.qualifier) and _uses_module(user, use, use.qualifier):
            return Route.through(each, gone, doubt or _shadowing_doubt(user, use))
    return None


def _is_whole_module(user: ParsedFile, imported: Import, name: str) -> bool:
    outside, _, inside = user.statement(imported).partition("{")
    whole = re.search(rf"\* as {re.escape(name)}\s|require\([^)]*\)(?![.(])", outside)
    return name in imported.names and not inside and whole is not None


def _specifier_doubt(
    specifier: str, gone: Removal, user: ParsedFile, head: NameIndex
) -> str | None:
    """Why the specifier may not name the name's file: empty if it does, None if it cannot."""
    if specifier.startswith("."):
        return "" if module_of(path_from(user.path, specifier)) == gone.module else None
    aliased = re.match(r"(?:[@~#]/|(?=src/))(.+)", specifier)
    ending = module_of(aliased[1]) if aliased else ""
    if not ending or not ends_with(gone.module, ending) or gone.has_provider(ending):
        return None
    root = gone.module.removesuffix(ending)
    if not user.path.startswith(root.removesuffix("src/")):
        return f"That holds only if the alias stands for {root}."
    return _AMBIGUOUS if head.has_similar_module(gone, ending) else ""


def _go(gone: Removal, user: ParsedFile, use: Reference, head: NameIndex) -> Route | None:
    folder, imports = posixpath.dirname(gone.origin.path), user.source.imports
    constrained = re.search(r"^//(?:go:build| \+build) .*\bignore\b", user.text, re.MULTILINE)
    doubt = "The build leaves this file out." if constrained else ""
    if use.qualifier is None:
        if posixpath.dirname(user.path) != folder or user.package != gone.origin.package:
            return None
        if any(gone.name in (each.names or _package_names(each.module)) for each in imports):
            return None
        if re.search(r'^\s*(?:import )?\. "', user.text, re.MULTILINE):
            doubt = "A dot import may bring the name in."
        elif gone.name.islower() and f"{gone.name}." in user.lines[use.line - 1]:
            doubt = "It may be the name of an imported package, which its path need not show."
        return Route(f"This file is in the package of {gone.origin.path}.", doubt)
    for each in imports:
        if use.qualifier != (*each.names, gone.origin.package)[0]:
            continue
        if not (each.module == gone.address if gone.address else ends_with(each.module, folder)):
            continue
        if any(_go_leads_to(each.module, other, head) for other in gone.providers):
            return None
        if go_module(posixpath.dirname(user.path), head.tree) != go_module(folder, head.tree):
            doubt = _OWN_BUILD
        if _uses_module(user, use, use.qualifier):
            return Route.through(each, gone, doubt or _shadowing_doubt(user, use))
    return None


def _package_names(address: str) -> list[str]:
    """What a Go package may call itself: `yaml` for `gopkg.in/yaml.v3` or `x/go-yaml/v2`."""
    return re.findall(r"\w+", re.sub(r"/v\d+$", "", address).rpartition("/")[2])


def _go_leads_to(address: str, path: str, head: NameIndex) -> bool:
    folder = posixpath.dirname(path)
    module = go_module(folder, head.tree)
    return module.address_of(folder) == address if module else ends_with(address, folder)


def _java(gone: Removal, user: ParsedFile, use: Reference, head: NameIndex) -> Route | None:
    if use.qualifier is not None and not use.imported:
        return None
    ours, theirs = (f"/{file.path}".rpartition("/src/")[0] for file in (gone.origin, user))
    for each in user.source.imports:
        if each.module == f"{gone.origin.package}.{gone.name}":
            return Route.through(each, gone, "" if ours == theirs else _OWN_BUILD)
    return None


# For a name at the top of a file, by the family of its language.
ROUTES: Mapping[str, Callable[[Removal, ParsedFile, Reference, NameIndex], Route | None]] = {
    "python": _python,
    "ecmascript": _ecmascript,
    "go": _go,
    "java": _java,
    "rust": rust_route,
}
