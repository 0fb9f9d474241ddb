"""Users of the names that the change altered, renamed or removed; overrides and implementations."""

from collections.abc import Iterator
from posixpath import basename

from impanel.context.clues import Names
from impanel.context.document import CALLABLES, Document, Passage
from impanel.context.offers import Search, Signal
from impanel.context.request import ContextRequest
from impanel.syntax import language_of

_FILE_NAMES = 50
_TELLING = 0.4  # the rarity from which a mere mention is a reason


def uses(
    request: ContextRequest, document: Document, wanted: Names
) -> Iterator[tuple[Passage, str]]:
    """Where a file uses these names: in its code, or anywhere if we cannot read its syntax."""
    held = [(each, each.words & wanted) for each in request.passages_of(document)]
    names = {name for _, some in held for name in some}
    if not document.source:
        yield from ((passage, name) for passage, some in held for name in sorted(some))
    elif names:
        for use in document.source.references(names):
            yield document.passages_within(use.line, use.line)[0], use.name


def _look(request: ContextRequest) -> Iterator[Signal]:
    clues = request.clues
    signs = dict.fromkeys(clues.superseded, ("uses superseded", "which has a new variant"))
    signs |= dict.fromkeys(clues.rewritten, ("uses rewritten", "whose body changed"))
    signs |= dict.fromkeys(clues.redeclared, ("uses redeclared", "whose declaration changed"))
    signs |= dict.fromkeys(clues.vanished, ("uses vanished", "which the change removed"))
    for document in request.documents:
        for passage, name in uses(request, document, frozenset(signs)):
            sign, how = signs[name]
            yield Signal(passage, sign, request.rarity(name), f"uses `{name}`, {how}")
        yield from _overrides(request, document)
        yield from _mentions(request, document)
    yield from _loaders(request)


def _overrides(request: ContextRequest, document: Document) -> Iterator[Signal]:
    altered = request.clues.altered
    for each in document.definitions:
        if each.kind in CALLABLES and each.name in altered and not each.local:
            reason = f"another `{each.name}`, which may override or mirror the changed one"
            for passage in document.passages_within(each.line, each.end_line):
                yield Signal(passage, "overrides", request.rarity(each.name), reason)


def _mentions(request: ContextRequest, document: Document) -> Iterator[Signal]:
    """Strings and comments name things too, and not every name has a definition."""
    clues, passages = request.clues, request.passages_of(document)
    changed = clues.changed | clues.vanished | clues.in_prose
    for passage in passages:
        if shared := passage.words & changed:
            name = request.rarest(shared)
            rarity, reason = request.rarity(name), f"mentions `{name}`, as the changed lines do"
            yield Signal(passage, "mentions", rarity, reason, supporting=rarity < _TELLING)
        if gone := passage.words & clues.vanished:
            name = request.rarest(gone)
            reason = f"mentions `{name}`, which the change removed"
            yield Signal(passage, "mentions vanished", request.rarity(name), reason)


def _loaders(request: ContextRequest) -> Iterator[Signal]:
    """Code that names a changed template, query or other file that no import leads to."""
    paths = [file.old_path or file.path for file in request.files]
    names = sorted(
        {basename(path) for path in paths if "." in basename(path) and not language_of(path)}
    )
    for name in names[:_FILE_NAMES]:
        naming = [each for each in request.passages if name in each.text and each.document.source]
        for passage in naming:
            yield Signal(passage, "names file", len(naming) ** -0.25, f"names the changed `{name}`")


REFERENCES = Search("references", lambda request: 1.0, _look)
