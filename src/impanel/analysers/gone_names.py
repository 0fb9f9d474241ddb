"""The names that a change takes out of its files."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from impanel.analysers.edits import Edit
from impanel.analysers.scopes import File, Gone, module_of
from impanel.domain.diff import ChangeKind
from impanel.domain.text import decode
from impanel.git import Tree
from impanel.syntax import Definition, Source, SymbolKind, family_of, language_of

# Whoever drops a helper of such a name has begun to use the language's own.
_GO_BUILT_IN = ("any", "clear", "comparable", "copy", "delete", "error", "max", "min", "new")
_GO_ENTRIES = ("init", "main")


class GoModule(NamedTuple):
    folder: str
    address: str

    def address_of(self, folder: str) -> str:
        """The path by which the package in `folder` is imported."""
        return posixpath.normpath(f"{self.address}/{folder.removeprefix(self.folder)}")


def read_file(path: str, text: str | None, *, recoded: bool = False) -> File | None:
    """Raises `TooComplex`."""
    language = language_of(path)
    if text is None or language is None:
        return None
    return File(path, text, Source(language, text), recoded)


def gone_names(edit: Edit, base: Tree) -> Iterator[Gone]:
    """Raises `TooComplex`."""
    file = edit.file
    old_path = file.old_path or file.path
    left = file.kind is ChangeKind.DELETED or (
        file.kind is ChangeKind.RENAMED and module_of(old_path) != module_of(file.path)
    )
    removed = {line.old for line in file.removed()}
    old = read_file(old_path, edit.old, recoded=file.recoded) if left or removed else None
    if old is None or file.kind is ChangeKind.COPIED or old_path.endswith((".d.ts", ".pyi")):
        return  # a copy removes nothing, and a stub only describes what stands elsewhere
    new = read_file(old_path, "") if left else read_file(file.path, edit.new)
    if new is None or (new.source.faults and not old.source.faults):
        return  # a broken file hides its definitions
    before, after = _definitions(old), _definitions(new)
    for key, definition in before.items():
        if key not in after and (left or definition.line in removed) and _is_own(definition, old):
            successor = _successor(definition, before, after)
            yield Gone(definition.name, old, definition, successor, _go_address(old_path, base))
    for name in sorted(_passed_on(old) - _passed_on(new) - before.keys() - after.keys()):
        yield Gone(name, old, None)


def _definitions(file: File) -> dict[str, Definition]:
    return {
        each.qualified_name: each
        for each in file.source.definitions
        if not each.local and each.kind is not SymbolKind.IMPLEMENTATION
    }


def _is_own(definition: Definition, home: File) -> bool:
    """False for a name that the language or a parent class goes on providing."""
    name = definition.name
    if name == "_" or name.startswith("__") or not re.fullmatch(r"[\w$]+[?!]?", name):
        return False
    if family_of(home.path) == "go" and name in (*_GO_BUILT_IN, *_GO_ENTRIES):
        return False
    heading = "\n".join(home.lines[definition.start_line - 1 : definition.line])
    return not re.search(r"@Override|\boverride\b", heading)


def _passed_on(file: File) -> set[str]:
    """The names that a module imports for others to use."""
    return {
        name
        for each in file.source.imports
        if file.path.endswith("__init__.py") or file.statement(each).startswith("export")
        for name in each.names
        if name != "*"
    }


def _successor(
    gone: Definition, before: dict[str, Definition], after: dict[str, Definition]
) -> str | None:
    """The one new definition that differs from it in name alone."""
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
    """From the nearest `go.mod`."""
    text = decode(tree.read(posixpath.join(folder, "go.mod")) or b"")
    if declared := re.search(r'^module\s+"?([^\s"]+)', text, re.MULTILINE):
        return GoModule(folder, declared[1])
    return go_module(posixpath.dirname(folder), tree) if folder else None
