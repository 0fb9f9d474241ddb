"""What a parse finds. Lines count from 1, and ranges include their last line."""

from dataclasses import dataclass
from enum import StrEnum


class SymbolKind(StrEnum):
    FUNCTION = "function"
    METHOD = "method"
    CLASS = "class"  # also a struct, union, record or enum
    INTERFACE = "interface"  # also a trait
    TYPE = "type"
    MODULE = "module"  # also a namespace
    IMPLEMENTATION = "implementation"  # Rust's `impl`: it bears its type's name without defining it
    VARIABLE = "variable"  # also a constant; never a function's own
    FIELD = "field"  # also a property or an enum's member
    MACRO = "macro"


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    kind: SymbolKind
    line: int  # of the name
    start_line: int  # decorators included
    end_line: int
    signature: str  # all that precedes the body, on one line
    signature_end_line: int
    parent: str | None = None  # the definition around it, or a method's receiver type
    local: bool = False  # inside a function, where other files cannot name it

    @property
    def qualified_name(self) -> str:
        return f"{self.parent}.{self.name}" if self.parent else self.name


@dataclass(frozen=True, slots=True)
class Reference:
    """An identifier in code, other than the name of a definition."""

    name: str
    line: int
    qualifier: str | None = None  # `a` in `a.name` or `a::name`; empty after an expression
    called: bool = False
    imported: bool = False  # stands in an import statement


@dataclass(frozen=True, slots=True)
class Import:
    module: str  # as written, without quotes
    names: tuple[str, ...]  # the statement's other identifiers, aliases included; "*" for all
    start_line: int
    end_line: int


@dataclass(frozen=True, slots=True)
class SyntaxFault:
    """Text that the grammar cannot read, which may also be syntax newer than the grammar."""

    line: int
    end_line: int
    message: str
