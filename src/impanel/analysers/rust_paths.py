"""Where a Rust path such as `crate::a::b` leads, from the root of the crate that holds it."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache

from impanel.analysers.name_index import NameIndex, ParsedFile, Removal, Route, module_of, path_from
from impanel.domain.text import decode
from impanel.git import Tree
from impanel.syntax import Reference, SymbolKind

_ROOT_FILES = ("lib.rs", "main.rs")
# Where Cargo looks for crates. Within `src`, a folder named `tests` is only a module.
_CARGO_FOLDER = re.compile(r"(?:^|/)src(?:/bin)?$|^(?:(?!src/)[^/]+/)*(?:examples|tests|benches)$")
_USE = re.compile(r"\buse\s([^;]*);")
_USE_TOKEN = re.compile(r"//.*|\bas\s+\w+|\w+|[{},*]")


def rust_route(gone: Removal, user: ParsedFile, use: Reference, head: NameIndex) -> Route | None:
    crate = _crate_folder(user.path, head)
    for path, line in _paths(user, use):
        module: str | None
        if library := _library(path[0], user, head):
            module = posixpath.join(library, *path[1:-1])
        else:
            module = _module(path[:-1], user, line, crate, head)
        if module != gone.module:
            continue
        doubt = _doubt_from_parents(gone.module, library or crate, head)
        if doubt is None:
            return None
        if not _is_declared(user.path, crate, head):
            doubt = "No `mod` item declares this file where we expect one, so it may not be built."
        way = f"Line {line} names `{'::'.join(path)}`, which leads to {gone.origin.path}."
        return Route(way, doubt)
    return None


def _crate_folder(path: str, head: NameIndex) -> str:
    """The folder that `crate::` stands for in this file."""
    folder = posixpath.dirname(path)
    while folder and not (_roots(folder, head) or _CARGO_FOLDER.search(folder)):
        folder = posixpath.dirname(folder)
    return folder


def _library(name: str, user: ParsedFile, head: NameIndex) -> str | None:
    """The folder of the library in the user's own package, if the library has this name."""
    folder = posixpath.dirname(user.path)
    while folder and not head.tree.has_file(f"{folder}/Cargo.toml"):
        folder = posixpath.dirname(folder)
    source = posixpath.join(folder, "src")
    is_named = head.tree.has_file(f"{source}/lib.rs") and name == _package_name(folder, head.tree)
    return source if is_named else None


@lru_cache(maxsize=256)
def _package_name(folder: str, tree: Tree) -> str | None:
    manifest = decode(tree.read(posixpath.join(folder, "Cargo.toml")) or b"")
    declared = re.search(r'^\[package\]\s(?:(?!\[).*\n)*?name *= *"([\w-]+)"', manifest, re.M)
    return declared[1].replace("-", "_") if declared else None


def _roots(folder: str, head: NameIndex) -> list[str]:
    paths = (posixpath.join(folder, name) for name in _ROOT_FILES)
    return list(filter(head.tree.has_file, paths))


def _is_root(path: str, crate: str, head: NameIndex) -> bool:
    """Whether the file is a crate's root, as is each in a folder like `tests` with no `main.rs`."""
    if roots := _roots(crate, head):
        return path in roots
    return posixpath.dirname(path) == crate and posixpath.basename(crate) != "src"


def _paths(user: ParsedFile, use: Reference) -> Iterator[tuple[list[str], int]]:
    """Each whole path that the use may stand for, with the line on which that path starts."""
    written = re.search(rf"(?<![\w:>])((?:\w+::)+){use.name}\b", user.lines[use.line - 1])
    path = [*written[1].split("::")[:-1], use.name] if written and use.qualifier else [use.name]
    if use.qualifier is not None and not use.imported:
        if not written:
            return
        yield path, use.line
    for each in user.source.imports:
        for whole, alias in _expand(user.statement(each)):
            if use.imported:
                if each.start_line <= use.line <= each.end_line and whole[-1] == use.name:
                    yield whole, each.start_line
            elif alias == path[0] and [*whole, *path[1:]][-1] == use.name:
                yield [*whole, *path[1:]], each.start_line


def _expand(statement: str) -> Iterator[tuple[list[str], str]]:
    """Each path that a `use` item brings in, with the name that it gets."""
    for tree in _USE.findall(statement):
        prefixes: list[list[str]] = [[]]
        path: list[str] = []
        alias = ""
        for token in (*_USE_TOKEN.findall(tree), ","):
            if token == "{":
                prefixes.append(prefixes[-1] + path)
                path = []
            elif token in (",", "}"):
                whole = prefixes[-1] + ([] if path == ["self"] else path)
                if path and whole:
                    yield whole, alias or whole[-1]
                path, alias = [], ""
                if token == "}" and len(prefixes) > 1:
                    prefixes.pop()
            elif not token.startswith("//"):
                first, *renamed = token.split()
                path, alias = (path, renamed[0]) if renamed else ([*path, first], "")


def _module(
    path: list[str], user: ParsedFile, line: int, crate: str, head: NameIndex
) -> str | None:
    """The module that a path names, as a file's path without suffix. None for another crate."""
    inline = [each.name for each in user.source.enclosing(line) if each.kind is SymbolKind.MODULE]
    here = crate if _is_root(user.path, crate, head) else module_of(user.path)
    first = path[0] if path else ""
    if first == "crate":
        return posixpath.join(crate, *path[1:])
    if first not in ("self", "super") and not re.search(rf"\bmod {first};", user.text):
        return None
    steps = ({"self": ".", "super": ".."}.get(word, word) for word in path)
    return posixpath.normpath(posixpath.join(here, *inline, *steps))


def _parent_files(module: str, crate: str, head: NameIndex) -> list[ParsedFile | None]:
    """The files that may hold the `mod` item of this module."""
    parent = posixpath.dirname(module)
    paths = _roots(crate, head) if parent == crate else head.modules.get(parent, [])
    return [head.file(path) for path in paths if path.endswith(".rs")]


def _doubt_from_parents(module: str, crate: str, head: NameIndex) -> str | None:
    """Why parent modules may redirect the path: empty if none can, None if one does."""
    doubt = ""
    while module != crate and module:
        name = re.escape(posixpath.basename(module))
        for file in _parent_files(module, crate, head):
            text = file.text if file else ""
            if re.search(rf"#\[(?:cfg_attr\(.*)?path\b.*\s*(?:pub\S* )?mod {name};", text):
                return None
            if re.search(rf"\bmod {name};", text):
                continue
            if file is None or file.source.references([posixpath.basename(module)]):
                return None  # a `use` item, or a macro
            if re.search(rf"\bmod {name}\b", text):
                return None  # an inline module
            if any("*" in each.names for each in file.source.imports) or "include!" in text:
                doubt = f"{file.path} may bring in a module of that name."
        module = posixpath.dirname(module)
    return doubt


def _is_declared(path: str, crate: str, head: NameIndex) -> bool:
    """Whether a `mod` item declares the file. Not if only Cargo.toml or `#[path]` does."""
    module = module_of(path)
    if _is_root(path, crate, head):
        return True
    if not _roots(crate, head) and head.tree.has_file(path_from(crate, "Cargo.toml")):
        return posixpath.basename(crate) != "src"
    parents = _parent_files(module, crate, head)
    item = re.compile(rf"\bmod (?:r#)?{re.escape(posixpath.basename(module))};")
    return not parents or any(file and item.search(file.text) for file in parents)
