"""One parsed file: its definitions, references, imports and syntax faults."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterator, Sequence
from functools import cache, cached_property
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from impanel.syntax.languages import grammar, language_of, query, rewrite_for_grammar
from impanel.syntax.limits import Deadline, TooComplex, check_shape, check_size
from impanel.syntax.symbols import (
    Captures,
    Definition,
    Import,
    Reference,
    SymbolKind,
    SyntaxFault,
    read_definitions,
    span,
    text_of,
)

if TYPE_CHECKING:
    from tree_sitter import Node

_LAZY_OUTLINE_BYTES = 20_000  # bytes, whose definitions can wait until they are asked for
_PARSE_SECONDS = 1.0  # also bounds memory, of which an ambiguous text takes 300 MB a second
_OUTLINE_SECONDS = 2.0
_CHUNK = 4096
_WORD = re.compile(rb"[\w\x80-\xff]+")
_QUALIFIER = re.compile(rb"([\w$\x80-\xff]*)\s*(?:(?<!\.)[?&!]?\.|::|->)\s*\Z")
_CALL = re.compile(rb"(?:!|(?:::)?<[\w\s,.<>\[\]]{1,80}>)?\(")
_MEMBER_MARKS = (".", "?.", "&.", "::", "->", "optional_chain")
_REQUIRES = ("require", "require_relative")
_OTHER_IDENTIFIERS = ("constant", "simple_symbol", "shorthand_property_identifier_pattern")
_SHORT = 2000  # bytes of a node that are not worth cutting


class _Outline(NamedTuple):
    defined: dict[int, Definition]  # by the offset of the name
    imports: Sequence[Captures]


def parse(path: str, text: str) -> "Source | None":
    """Parse a file. None if its language has no grammar, or it is too large or slow to parse."""
    language = language_of(path)
    try:
        return Source(language, text) if language else None
    except TooComplex:
        return None


class Source:
    def __init__(self, language: str, text: str) -> None:
        """Raises `TooComplex` for a text that would take too much time or memory."""
        self.language = language
        self._data = text.encode(errors="replace")
        check_size(self._data)
        self._root = _parse(language, rewrite_for_grammar(language, self._data))
        check_shape(self._root)
        self._children = cache(_children)
        if len(self._data) > _LAZY_OUTLINE_BYTES:
            self._outline = self._read_outline(Deadline(_OUTLINE_SECONDS))

    @cached_property
    def definitions(self) -> tuple[Definition, ...]:
        """All definitions in the file's order, each before those that it contains."""
        return tuple(self._outline.defined.values())

    def enclosing(self, line: int) -> tuple[Definition, ...]:
        """The definitions around a line, outermost first."""
        return tuple(each for each in self.definitions if each.start_line <= line <= each.end_line)

    def references(self, names: Collection[str] | None = None) -> list[Reference]:
        """Identifiers outside comments and strings: all of them, or far faster those in `names`."""
        imports = sorted(match["import"][0].byte_range for match in self._outline.imports)
        found = []
        for name, node in self._identifiers(0, len(self._data), names):
            defined = self._outline.defined.get(node.start_byte)
            if defined and defined.kind is not SymbolKind.IMPLEMENTATION:
                continue
            called = _CALL.match(self._data, node.end_byte) is not None
            begun = bisect_right(imports, node.start_byte, key=lambda each: each[0])
            imported = begun > 0 and node.start_byte < imports[begun - 1][1]
            found.append(Reference(name, span(node)[0], self._qualifier(node), called, imported))
        return found

    @cached_property
    def imports(self) -> tuple[Import, ...]:
        found = []
        for match in self._outline.imports:
            statement, module = match["import"][0], match["from"][0]
            clause = match.get("clause", [statement])[0]
            around = ((clause.start_byte, module.start_byte), (module.end_byte, clause.end_byte))
            names = [name for start, end in around for name, _ in self._identifiers(start, end)]
            names = [name for name in names if "by" not in match or name not in _REQUIRES]
            if b"*" in self._data[clause.start_byte : clause.end_byte].replace(b"* as", b""):
                names.append("*")
            written = text_of(module, self._data).strip("\"'`<>")
            found.append(Import(written, tuple(names), *span(statement)))
        return tuple(sorted(found, key=lambda each: each.start_line))

    @cached_property
    def faults(self) -> tuple[SyntaxFault, ...]:
        found, pending = [], [self._root]
        while pending:
            node = pending.pop()
            if node.is_missing:
                found.append(SyntaxFault(*span(node), f"missing {node.type}"))
            elif node.is_error:
                found.append(SyntaxFault(*span(node), "unexpected text"))
            elif node.has_error:
                pending.extend(reversed(node.children))
        return tuple(found)

    def around(self, first: int, last: int) -> tuple[str, str]:
        """The text before and after these lines, without the code that their syntax can spare."""
        start, end = self._starts[first - 1], self._starts[last] - 1
        before, after = [], []
        node, low, high = self._root, 0, len(self._data)
        while node.end_byte - node.start_byte > _SHORT:
            children, is_list = self._children(node)
            i = bisect_left(children, start + 1, key=lambda child: child.end_byte)
            j = bisect_left(children, end, key=lambda child: child.start_byte)
            if i >= j:
                break
            if is_list:  # one neighbour stays on each side, with the separator between
                kept, final = children[max(i - 1, 0)], children[min(j, len(children) - 1)]
                if kept.start_byte <= start:
                    before.append(self._data[low : children[0].start_byte])
                    low = kept.start_byte
                if final.end_byte >= end:
                    after.append(self._data[children[-1].end_byte : high])
                    high = final.end_byte
            if j - i > 1:
                break
            node = children[i]
        before.append(self._data[low:start])
        after.append(self._data[end:high])
        return b"".join(before).decode(), b"".join(reversed(after)).decode()

    @cached_property
    def _starts(self) -> list[int]:
        """The offset of each line."""
        return [0, *accumulate(len(line) + 1 for line in self._data.split(b"\n"))]

    @cached_property
    def _outline(self) -> _Outline:
        return self._read_outline(Deadline(math.inf))

    def _read_outline(self, deadline: Deadline) -> _Outline:
        from tree_sitter import QueryCursor

        cursor = QueryCursor(query(self.language))
        found = cursor.matches(self._root, progress_callback=lambda _: deadline.passed())
        deadline.check()
        named = [match for _, match in found if "name" in match]
        imports = [
            match
            for _, match in found
            if "import" in match
            and all(text_of(call, self._data) in _REQUIRES for call in match.get("by", ()))
        ]
        return _Outline(read_definitions(self._root, named, self._data, deadline), imports)

    def _identifiers(
        self, start: int, end: int, names: Collection[str] | None = None
    ) -> Iterator[tuple[str, "Node"]]:
        words = {word for name in names or () for word in _WORD.findall(name.encode())[:1]}
        reached = start
        for word in _WORD.finditer(self._data, start, end):
            if word.start() < reached or (names is not None and word[0] not in words):
                continue
            node = self._root.named_descendant_for_byte_range(*word.span())
            if node and (node.type.endswith("identifier") or node.type in _OTHER_IDENTIFIERS):
                reached = node.end_byte
                name = text_of(node, self._data).removeprefix(":")
                if node.child_count == 0 and (names is None or name in names):
                    yield name, node

    def _qualifier(self, node: "Node") -> str | None:
        before = self._data[max(0, node.start_byte - 120) : node.start_byte].rstrip()
        arrow = before.endswith(b"->") and self.language in ("c", "cpp")
        if not (arrow or before.endswith((b".", b"::"))):
            return None
        end = self._data.rindex(before[-1:], 0, node.start_byte) + 1
        mark = self._root.descendant_for_byte_range(end - 1, end)
        found = _QUALIFIER.search(before)
        if not found or not mark or mark.type not in _MEMBER_MARKS:
            return None
        relative = mark.parent is not None and mark.parent.type == "import_prefix"
        return None if relative else found[1].decode(errors="replace")


def _parse(language: str, data: bytes) -> "Node":
    from tree_sitter import Parser

    parser, deadline = Parser(grammar(language)), Deadline(_PARSE_SECONDS)

    # Error recovery can take quadratic time. Feeding chunks lets us end it, and other threads run.
    def read(offset: int, _: object) -> bytes:
        return b"" if deadline.passed() else data[offset : offset + _CHUNK]

    tree = parser.parse(read)
    deadline.check()
    return tree.root_node


def _children(node: "Node") -> tuple[list["Node"], bool]:
    """A node's named children, and whether they are a plain list rather than its parts."""
    children = node.named_children
    fields = map(node.field_name_for_named_child, range(len(children)))
    return children, len(children) > 8 or not any(fields)
