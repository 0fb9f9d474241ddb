"""One parsed file, and the questions that it answers."""

import re
import time
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from impanel.syntax.definitions import Captures, read_definitions, span, text_of
from impanel.syntax.languages import grammar, language_of, query
from impanel.syntax.symbols import Definition, Import, Kind, Reference, SyntaxFault
from impanel.syntax.trimming import Trimmer

if TYPE_CHECKING:
    from tree_sitter import Node, Tree

MAX_BYTES = 2_000_000
MAX_CPU_SECONDS = 2.0

_CHUNK = 4096
_WORD = re.compile(rb"[\w\x80-\xff]+")
_QUALIFIER = re.compile(rb"([\w$\x80-\xff]*)\s*(?:(?<!\.)[?&!]?\.|::|->)\s*\Z")
_CALL = re.compile(rb"(?:!|(?:::)?<[\w\s,.<>\[\]]{1,80}>)?\(")
_MEMBER_MARKS = (".", "?.", "&.", "::", "->", "optional_chain")
_REQUIRES = ("require", "require_relative")
_OTHER_IDENTIFIERS = ("constant", "simple_symbol", "shorthand_property_identifier_pattern")


def parse(path: str, text: str) -> "Source | None":
    """None for a language that has no grammar here, and for text too large or slow to parse."""
    language = language_of(path)
    data = text.encode(errors="replace")
    if language is None or len(data) > MAX_BYTES:
        return None
    from tree_sitter import Parser

    deadline = time.thread_time() + MAX_CPU_SECONDS

    # Error recovery can take quadratic time. Feeding chunks lets us end it, and other threads run.
    def read(offset: int, _: object) -> bytes:
        return data[offset : offset + _CHUNK] if time.thread_time() < deadline else b""

    tree = Parser(grammar(language)).parse(read)
    return Source(language, data, tree) if time.thread_time() < deadline else None


class Source:
    def __init__(self, language: str, data: bytes, tree: "Tree") -> None:
        self.language = language
        self._data = data
        self._root = tree.root_node

    @cached_property
    def definitions(self) -> tuple[Definition, ...]:
        """In the order of the file, each before those that it contains."""
        return tuple(self._defined.values())

    def enclosing(self, line: int) -> tuple[Definition, ...]:
        """The definitions around a line, outermost first."""
        return tuple(each for each in self.definitions if each.start_line <= line <= each.end_line)

    def references(self, names: Collection[str] | None = None) -> list[Reference]:
        """Identifiers outside comments and strings: all of them, or far faster those in `names`."""
        imports = [match["import"][0].byte_range for match in self._imports]
        found = []
        for name, node in self._identifiers(0, len(self._data), names):
            defined = self._defined.get(node.start_byte)
            if defined and defined.kind is not Kind.IMPLEMENTATION:
                continue
            called = _CALL.match(self._data, node.end_byte) is not None
            imported = any(start <= node.start_byte < end for start, end in imports)
            found.append(Reference(name, span(node)[0], self._qualifier(node), called, imported))
        return found

    @cached_property
    def imports(self) -> tuple[Import, ...]:
        found = []
        for match in self._imports:
            statement, module = match["import"][0], match["from"][0]
            around = (
                (statement.start_byte, module.start_byte),
                (module.end_byte, statement.end_byte),
            )
            names = [name for start, end in around for name, _ in self._identifiers(start, end)]
            names = [name for name in names if "by" not in match or name not in _REQUIRES]
            if b"*" in self._data[statement.start_byte : statement.end_byte].replace(b"* as", b""):
                names.append("*")
            written = text_of(module, self._data).strip("\"'`<>")
            found.append(Import(written, tuple(names), *span(statement)))
        return tuple(sorted(found, key=lambda each: each.start_line))

    @cached_property
    def faults(self) -> tuple[SyntaxFault, ...]:
        found, waiting = [], [self._root]
        while waiting:
            node = waiting.pop()
            if node.is_missing:
                found.append(SyntaxFault(*span(node), f"missing {node.type}"))
            elif node.is_error:
                found.append(SyntaxFault(*span(node), "unexpected text"))
            elif node.has_error:
                waiting.extend(reversed(node.children))
        return tuple(found)

    def around(self, first: int, last: int) -> tuple[str, str]:
        """The text before and after these lines, less the code that their syntax does not need."""
        return self._trimmer.around(first, last)

    @cached_property
    def _trimmer(self) -> Trimmer:
        return Trimmer(self._root, self._data)

    @cached_property
    def _matches(self) -> list[Captures]:
        from tree_sitter import QueryCursor

        return [match for _, match in QueryCursor(query(self.language)).matches(self._root)]

    @cached_property
    def _imports(self) -> list[Captures]:
        return [
            match
            for match in self._matches
            if "import" in match
            and all(text_of(call, self._data) in _REQUIRES for call in match.get("by", ()))
        ]

    @cached_property
    def _defined(self) -> dict[int, Definition]:
        return read_definitions([match for match in self._matches if "name" in match], self._data)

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
