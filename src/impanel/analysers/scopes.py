"""A parsed file, a name that it lost, and the way by which a use leads there."""

import posixpath
import re
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from impanel.syntax import Definition, Import, Source


@dataclass(frozen=True)
class File:
    path: str
    text: str
    source: Source
    recoded: bool = False  # its bytes are not UTF-8

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def package(self) -> str:
        """As Go and Java declare it."""
        declared = re.search(r"^package ([\w.]+)", self.text, re.MULTILINE)
        return declared[1] if declared else ""

    def statement(self, imported: Import) -> str:
        return "\n".join(self.lines[imported.start_line - 1 : imported.end_line])


@dataclass(frozen=True)
class Gone:
    """A name that `home` had before the change, and has no longer."""

    name: str
    home: File
    definition: Definition | None  # None where it only passed the name on from another module
    successor: str | None = None  # the name that stands in its place
    address: str = ""  # the path by which Go imports its package
    heirs: tuple[str, ...] = ()  # the modules that offer the name after the change

    @property
    def owner(self) -> str | None:
        return self.definition.parent if self.definition else None

    @property
    def module(self) -> str:
        return module_of(self.home.path)

    def has_heir(self, ending: str) -> bool:
        """Whether an import from a root that we do not know may lead elsewhere, as after a move."""
        return any(ends_with(heir, ending) for heir in self.heirs)


class Route(NamedTuple):
    """How a use leads to the file that lost the name. Both are sentences."""

    way: str
    doubt: str = ""  # why it may lead elsewhere

    @classmethod
    def through(cls, imported: Import, gone: Gone, doubt: str = "") -> "Route":
        line, module = imported.start_line, imported.module
        return cls(f"Line {line} imports `{module}`, which leads to {gone.home.path}.", doubt)


def module_of(path: str) -> str:
    """The same for `a/b.py` and `a/b/__init__.py`, for `a/b.js` and `a/b/index.ts`."""
    stem = re.sub(r"(?:\.d)?\.(?:pyi?|[cm]?[jt]sx?|rs)$", "", path)
    return re.sub(r"(?:^|/)(?:__init__|index|mod)$", "", stem)


def ends_with(path: str, ending: str) -> bool:
    return f"/{path}".endswith(f"/{ending}")


def beside(path: str, relative: str) -> str:
    """The path that `relative` names from the folder of the file `path`."""
    joined = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
    return "" if joined == "." else joined
