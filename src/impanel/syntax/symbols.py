"""What a parse finds, and how definitions are read from a query's matches.

Lines count from 1, and ranges include their last line.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, TypeAlias

from impanel.syntax.limits import Deadline

if TYPE_CHECKING:
    from tree_sitter import Node

Captures: TypeAlias = Mapping[str, Sequence["Node"]]

_MAX_SIGNATURE = 400


class SymbolKind(StrEnum):
    FUNCTION = "function"
    METHOD = "method"
    CLASS = "class"  # also a struct, union, record or enum
    INTERFACE = "interface"  # also a trait
    TYPE = "type"
    MODULE = "module"  # also a namespace
    IMPLEMENTATION = "implementation"  # Rust's `impl`: it has its type's name without defining it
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
    imported: bool = False  # it is in an import statement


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


_KINDS = {kind.value: kind for kind in SymbolKind}
_CALLABLE = (SymbolKind.FUNCTION, SymbolKind.METHOD)
_OWNERS = (SymbolKind.CLASS, SymbolKind.INTERFACE, SymbolKind.IMPLEMENTATION)
_AS_MEMBER = {SymbolKind.FUNCTION: SymbolKind.METHOD, SymbolKind.VARIABLE: SymbolKind.FIELD}
_WRAPPERS = (
    "decorated_definition",
    "export_statement",
    "lexical_declaration",
    "template_declaration",
    "variable_declaration",
)
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function", "lambda")
_BODIES = (*_FUNCTION_VALUES, "func_literal", "compound_statement", "statement_block")


def text_of(node: "Node", data: bytes) -> str:
    return data[node.start_byte : node.end_byte].decode(errors="replace")


def span(node: "Node") -> tuple[int, int]:
    """A node's first and last line. A final line feed does not count as another line."""
    first, (last, column) = node.start_point[0] + 1, node.end_point
    return first, max(first, last + (column > 0))


def read_definitions(
    root: "Node", matches: Sequence[Captures], data: bytes, deadline: Deadline
) -> dict[int, Definition]:
    """Read the definitions from a query's matches, keyed by the offset of each name."""
    found = {}
    around: list[tuple[int, Definition]] = []
    ordered = sorted(_named(matches), key=lambda row: (row[0].start_byte, row[1].start_byte))
    for node, name, kind, owner in ordered:
        deadline.check()
        around = [(end, outer) for end, outer in around if end > node.start_byte]
        outer = around[-1][1] if around else None
        local = bool(outer and (outer.local or outer.kind in _CALLABLE))
        if kind is SymbolKind.VARIABLE and (local or _within_body(root, node)):
            continue
        parent = _type_name(text_of(owner, data)) if owner else outer.name if outer else None
        if owner or (outer and outer.kind in _OWNERS):
            kind = _AS_MEMBER.get(kind, kind)
        written = text_of(name, data)
        definition = Definition(
            _type_name(written) if kind is SymbolKind.IMPLEMENTATION else written.removeprefix(":"),
            kind,
            span(name)[0],
            *span(_wrapped(node)),
            *_signature(node, name, data),
            parent,
            local,
        )
        found[name.start_byte] = definition
        if kind not in (SymbolKind.VARIABLE, SymbolKind.FIELD):
            around.append((node.end_byte, definition))
    return found


def _named(
    matches: Sequence[Captures],
) -> Iterator[tuple["Node", "Node", SymbolKind, "Node | None"]]:
    for match in matches:
        label = next(label for label in match if label in _KINDS)
        node, name, kind = match[label][0], match["name"][0], _KINDS[label]
        owner = match["owner"][0] if "owner" in match else None
        # C and C++ nest the name in declarators: `int *(*name)(void)`, `void Owner::name()`.
        while name.type.endswith(("declarator", "qualified_identifier")) and name.named_children:
            if name.type == "function_declarator" and kind is not SymbolKind.TYPE:
                kind = SymbolKind.FUNCTION
            owner = name.child_by_field_name("scope") or owner
            name = name.child_by_field_name("declarator") or name.named_children[-1]
        value = node.child_by_field_name("value") or node.child_by_field_name("right")
        if value and value.type in _FUNCTION_VALUES:
            kind = SymbolKind.FUNCTION
        yield node, name, kind, owner


def _within_body(root: "Node", node: "Node") -> bool:
    """Whether an anonymous function or a block holds the node."""
    within, outer = False, root
    # Downwards, since tree-sitter finds each parent by starting again at the root.
    while (inner := outer.child_with_descendant(node)) and inner != node:
        if inner.type in _BODIES:
            within = outer.type != "internal_module"
        outer = inner
    return within


def _wrapped(node: "Node") -> "Node":
    while (outer := node.parent) and outer.type in _WRAPPERS:
        node = outer
    return node


def _type_name(written: str) -> str:
    """`Stack` for `*Stack[T]`, `&'a mut Stack<T>` or `lib::Stack`."""
    words: list[str] = re.findall(r"\w+", re.split(r"[<\[]", written)[0])
    return words[-1] if words else written


def _signature(node: "Node", name: "Node", data: bytes) -> tuple[str, int]:
    value = node.child_by_field_name("value") or node
    body = node.child_by_field_name("body") or value.child_by_field_name("body")
    if body and body.start_byte > name.start_byte:
        before = body.prev_sibling
        while before and before.is_extra:
            before = before.prev_sibling
        end = before.end_byte if before else body.start_byte
    else:
        last = node.child_by_field_name("parameters") or name
        line_end = data.find(b"\n", last.end_byte, node.end_byte)
        end = node.end_byte if line_end < 0 else line_end
    written = data[node.start_byte : end]
    words = written[: 4 * _MAX_SIGNATURE].decode(errors="replace").split()
    return " ".join(words)[:_MAX_SIGNATURE].rstrip(" {:;"), span(node)[0] + written.count(b"\n")
