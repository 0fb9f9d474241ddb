"""What the changed lines call and name, the lines of changed tests included."""

from collections.abc import Iterator

from impanel.context.document import CALLABLES, Document, Passage
from impanel.context.fragments import Depth
from impanel.context.offers import Search, Signal
from impanel.context.request import ContextRequest
from impanel.syntax import Definition, SymbolKind


def _look(request: ContextRequest) -> Iterator[Signal]:
    clues, called = request.clues, _called(request)
    users = (("used", "change", clues.changed), ("tested", "changed tests", clues.in_tests))
    for document in request.documents:
        for each in document.definitions:
            if each.local or each.kind is SymbolKind.MODULE:
                continue
            for how, who, names in users:
                if each.name in names:
                    reason = f"defines `{each.name}`, used by the {who}"
                    yield from _sightings(request, document, each, how, reason)
            if each.name in called and each.kind in (*CALLABLES, SymbolKind.CLASS):
                yield from _callee(request, document, each)


def _called(request: ContextRequest) -> set[str]:
    called = set()
    for file in request.files:
        document, added = request.changed.get(file.path), {line.new for line in file.added()}
        if document and document.source and added:
            uses = document.source.references(request.clues.added)
            called |= {use.name for use in uses if use.called and use.line in added}
    return called


def _sightings(
    request: ContextRequest, document: Document, definition: Definition, how: str, reason: str
) -> Iterator[Signal]:
    rarity = request.rarity(definition.name)
    sign = f"in {how} {'function' if definition.kind in CALLABLES else 'class'}"
    passages = document.passages_within(definition.line, definition.end_line)
    yield Signal(passages[0], "declares", rarity, reason)
    if definition.kind not in (SymbolKind.FIELD, SymbolKind.VARIABLE):
        yield from (Signal(passage, sign, rarity, reason) for passage in passages)


def _callee(
    request: ContextRequest, document: Document, definition: Definition
) -> Iterator[Signal]:
    """A call cannot be checked without the signature, which is cheap where the body is not."""
    head = document.passages_within(definition.line, definition.line)[0]
    signature = Passage(
        document, definition.line, min(definition.signature_end_line, head.end_line)
    )
    reason = f"defines `{definition.name}`, which the new lines call"
    rarity = request.rarity(definition.name)
    yield Signal(head, "called", rarity, reason)
    yield Signal(signature, "signature", rarity, reason, Depth.SIGNATURE)


DEFINITIONS = Search("definitions", lambda request: 0.8, _look)
