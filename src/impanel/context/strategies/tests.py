"""Tests of the changed code: they say what it is meant to do, and what nothing checks."""

from collections.abc import Iterator

from impanel.change.kinds import is_test
from impanel.context.document import CALLABLES, Document, Matter, Passage
from impanel.context.offers import Background, Pick
from impanel.context.paths import module_of
from impanel.context.request import ContextRequest
from impanel.context.strategies.references import uses

_TELLING = 0.5  # the rarity that a name needs, outside the changed module's own tests
_SHORT_TEST = 30  # lines


def _pick(request: ContextRequest) -> Iterator[Pick]:
    for document in request.documents:
        if not is_test(document.path):
            continue
        own = module_of(document.path) in request.clues.modules
        for passage, name in uses(request, document, request.clues.altered):
            rarity = request.rarity(name)
            if passage.matter is Matter.CODE and (own or rarity >= _TELLING):
                relevance = (0.2 if own else 0.1) * rarity
                for part in filter(request.is_unseen, _whole_test(document, passage)):
                    yield Pick(part, relevance * (1 if part == passage else 0.9), f"tests `{name}`")


def _whole_test(document: Document, passage: Passage) -> tuple[Passage, ...]:
    for each in document.enclosing(passage.start_line):
        if each.kind in CALLABLES and each.end_line - each.start_line < _SHORT_TEST:
            return (passage, *document.passages_within(each.start_line, each.end_line))
    return (passage,)


TESTS = Background("tests", lambda request: 0.15 * bool(request.clues.altered), _pick, share=0.08)
