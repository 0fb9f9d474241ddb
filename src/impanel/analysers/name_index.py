"""The names that a change removes, and the files that still mention them."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from impanel.analysers.edits import Edit
from impanel.domain.diff import ChangeKind
from impanel.domain.text import decode, is_utf_8
from impanel.git import Tree
from impanel.syntax import (
    Definition,
    Import,
    Reference,
    Source,
    SymbolKind,
    TooComplex,
    family_of,
    language_of,
)

# If a helper of such a name is removed, its uses now mean Go's built-in one.
_GO_BUILT_IN = ("any", "clear", "comparable", "copy", "delete", "error", "max", "min", "new")
_GO_ENTRIES = ("init", "main")
_MOST_FOR_GREP = 8  # git searches once for each word, so for more it is faster to read every file
_FILES_AT_ONCE = 500
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class ParsedFile:
    path: str
    text: str
    source: Source
    recoded: bool = False  # its bytes are not UTF-8

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def package(self) -> str:
        """The package that a Go or Java file declares."""
        declared = re.search(r"^package ([\w.]+)", self.text, re.MULTILINE)
        return declared[1] if declared else ""

    def imports(self, name: str) -> bool:
        return any(name in each.names for each in self.source.imports)

    def statement(self, imported: Import) -> str:
        return "\n".join(self.lines[imported.start_line - 1 : imported.end_line])


@dataclass(frozen=True)
class Removal:
    """A name that the file `origin` had before the change, and has no longer."""

    name: str
    origin: ParsedFile
    definition: Definition | None  # None where it only re-exported the name from another module
    new_name: str | None = None  # if it was renamed
    address: str = ""  # the path by which Go imports its package
    providers: tuple[str, ...] = ()  # the modules that offer the name after the change

    @property
    def owner(self) -> str | None:
        return self.definition.parent if self.definition else None

    @property
    def module(self) -> str:
        return module_of(self.origin.path)

    def has_provider(self, ending: str) -> bool:
        """Whether a module whose path ends in `ending` has the name now, as after a move."""
        return any(ends_with(provider, ending) for provider in self.providers)


class Route(NamedTuple):
    """How a use leads to the file that lost the name. Both fields are sentences."""

    way: str
    doubt: str = ""  # why it may lead elsewhere

    @classmethod
    def through(cls, imported: Import, gone: Removal, doubt: str = "") -> "Route":
        line, module = imported.start_line, imported.module
        return cls(f"Line {line} imports `{module}`, which leads to {gone.origin.path}.", doubt)


def module_of(path: str) -> str:
    """A file's module path: `a/b` for `a/b.py`, `a/b/__init__.py` and `a/b/index.ts`."""
    stem = re.sub(r"(?:\.d)?\.(?:pyi?|[cm]?[jt]sx?|rs)$", "", path)
    return re.sub(r"(?:^|/)(?:__init__|index|mod)$", "", stem)


def ends_with(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")


def path_from(path: str, relative: str) -> str:
    """Resolve `relative` from the folder of the file `path`."""
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
    return "" if joined == "." else joined


class GoModule(NamedTuple):
    folder: str
    address: str

    def address_of(self, folder: str) -> str:
        """The path by which the package in `folder` is imported."""
        return posixpath.normpath(f"{self.address}/{folder.removeprefix(self.folder)}")


def read_file(path: str, text: str | None, *, recoded: bool = False) -> ParsedFile | None:
    """Parse a file; None without text or a grammar. Raises `TooComplex`."""
    language = language_of(path)
    if text is None or language is None:
        return None
    return ParsedFile(path, text, Source(language, text), recoded)


def removals(edit: Edit, base: Tree) -> Iterator[Removal]:
    """The names that an edit removes or renames. Raises `TooComplex`."""
    file = edit.file
    old_path = file.old_path or file.path
    left = file.kind is ChangeKind.DELETED or (
        file.kind is ChangeKind.RENAMED and module_of(old_path) != module_of(file.path)
    )
    removed = {line.old for line in file.removed()}
    old = read_file(old_path, edit.old, recoded=file.recoded) if left or removed else None
    if old is None or file.kind is ChangeKind.COPIED or old_path.endswith((".d.ts", ".pyi")):
        return  # a copy removes nothing, and a stub only describes what is defined elsewhere
    new = read_file(old_path, "") if left else read_file(file.path, edit.new)
    if new is None or (new.source.faults and not old.source.faults):
        return  # a broken file hides its definitions
    before, after = _definitions(old), _definitions(new)
    for key, definition in before.items():
        was_removed = key not in after and (left or definition.line in removed)
        if was_removed and _is_only_definition(definition, old):
            new_name = _new_name(definition, before, after)
            yield Removal(definition.name, old, definition, new_name, _go_address(old_path, base))
    for name in sorted(_reexported(old) - _reexported(new) - before.keys() - after.keys()):
        yield Removal(name, old, None)


def _definitions(file: ParsedFile) -> dict[str, Definition]:
    return {
        each.qualified_name: each
        for each in file.source.definitions
        if not each.local and each.kind is not SymbolKind.IMPLEMENTATION
    }


def _is_only_definition(definition: Definition, origin: ParsedFile) -> bool:
    """Whether the name goes with its definition: not if Go or a parent class also has it."""
    name = definition.name
    if name == "_" or name.startswith("__") or not re.fullmatch(r"[\w$]+[?!]?", name):
        return False
    if family_of(origin.path) == "go" and name in (*_GO_BUILT_IN, *_GO_ENTRIES):
        return False
    heading = "\n".join(origin.lines[definition.start_line - 1 : definition.line])
    return not re.search(r"@Override|\boverride\b", heading)


def _reexported(file: ParsedFile) -> set[str]:
    """The names that a module re-exports."""
    return {
        name
        for each in file.source.imports
        if file.path.endswith("__init__.py") or file.statement(each).startswith("export")
        for name in each.names
        if name != "*"
    }


def _new_name(
    gone: Definition, before: dict[str, Definition], after: dict[str, Definition]
) -> str | None:
    """The name of the one new definition that differs from `gone` in name alone."""
    alike = [
        each.name
        for key, each in after.items()
        if key not in before and (each.parent, each.kind) == (gone.parent, gone.kind)
        if each.signature.replace(each.name, gone.name) == gone.signature
    ]
    return alike[0] if len(alike) == 1 else None


def _go_address(path: str, tree: Tree) -> str:
    folder = posixpath.dirname(path)
    module = go_module(folder, tree) if family_of(path) == "go" else None
    return module.address_of(folder) if module else ""


@lru_cache(maxsize=256)
def go_module(folder: str, tree: Tree) -> GoModule | None:
    """The Go module of a folder, from the nearest `go.mod`."""
    text = decode(tree.read(posixpath.join(folder, "go.mod")) or b"")
    if declared := re.search(r'^module\s+"?([^\s"]+)', text, re.MULTILINE):
        return GoModule(folder, declared[1])
    return go_module(posixpath.dirname(folder), tree) if folder else None


class NameIndex:
    """The files of a tree that mention the removed names, each parsed when first asked for."""

    def __init__(self, tree: Tree, gone: Sequence[Removal]) -> None:
        self.tree = tree
        self._paths_by_word: dict[str, list[str]] = defaultdict(list)
        self.texts: dict[str, str] = {}
        self._recoded: set[str] = set()
        self.file = cache(self._parse)
        self._references = cache(self._read_references)
        self._names = {each.name for each in gone}
        words = {_word(each) for each in gone}
        families = {family_of(each.origin.path) for each in gone}
        found: Iterable[str] = tree.entries
        if len(words) <= _MOST_FOR_GREP:
            found = {each.path for each in tree.grep(sorted(words), words=True)}
        paths = sorted(path for path in found if family_of(path) in families)
        for start in range(0, len(paths), _FILES_AT_ONCE):
            for path, content in tree.read_many(paths[start : start + _FILES_AT_ONCE]).items():
                text = decode(content)
                if not is_utf_8(content):
                    self._recoded.add(path)
                for word in words.intersection(_WORD.findall(text)):
                    self._paths_by_word[word].append(path)
                    self.texts[path] = text

    def paths(self, gone: Removal) -> list[str]:
        family = family_of(gone.origin.path)
        return [path for path in self._paths_by_word[_word(gone)] if family_of(path) == family]

    def has_similar_module(self, gone: Removal, ending: str) -> bool:
        """Whether the path of another module of the same language ends in the same way."""
        family = family_of(gone.origin.path)
        return any(
            module != gone.module and ends_with(module, ending) and family in map(family_of, paths)
            for module, paths in self.modules.items()
        )

    def uses(self, file: ParsedFile, name: str) -> list[Reference]:
        return self._references(file).get(name, [])

    @cached_property
    def modules(self) -> dict[str, list[str]]:
        modules = defaultdict(list)
        for path in self.tree.entries:
            if family_of(path):
                modules[module_of(path)].append(path)
        return dict(modules)

    def _read_references(self, file: ParsedFile) -> dict[str, list[Reference]]:
        by_name = defaultdict(list)
        for use in file.source.references(self._names):
            by_name[use.name].append(use)
        return dict(by_name)

    def _parse(self, path: str) -> ParsedFile | None:
        """Parse a file. None if it is not there, or is too complex."""
        text = self.texts.get(path)
        if text is None and (content := self.tree.read(path)) is not None:
            text = decode(content)
        try:
            return read_file(path, text, recoded=path in self._recoded)
        except TooComplex:
            return None


def _word(gone: Removal) -> str:
    """The word to search for: the name without the `$`, `?` or `!` of some languages."""
    return max(_WORD.findall(gone.name), key=len, default=gone.name)
