"""The strategies that search for code which the change may have forgotten to edit."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from posixpath import basename

from impanel.context.document import CALLABLES, VALUES, Document, Pair, Passage, names_of, pairs_of
from impanel.context.facts import Names
from impanel.context.fragments import Depth
from impanel.context.offers import Search, Signal
from impanel.context.request import ContextRequest
from impanel.syntax import Definition, SymbolKind, language_of

_FILE_NAMES = 50
_RARE_MENTION = 0.4  # the rarity from which a mere mention is a reason
_SHORTEST_LINE = 16
_ALIKE = 0.5


def find_uses(
    request: ContextRequest, document: Document, wanted: Names
) -> Iterator[tuple[Passage, str]]:
    """Where a file uses these names: in its code, or anywhere if we cannot read its syntax."""
    held = [(each, each.words & wanted) for each in request.passages_of(document)]
    names = {name for _, some in held for name in some}
    if not document.source:
        yield from ((passage, name) for passage, some in held for name in sorted(some))
    elif names:
        for use in document.source.references(names):
            yield document.passage_at(use.line), use.name


def _find_references(request: ContextRequest) -> Iterator[Signal]:
    facts = request.facts
    features = dict.fromkeys(facts.superseded, ("uses superseded", "which has a new variant"))
    features |= dict.fromkeys(facts.rewritten, ("uses rewritten", "whose body changed"))
    features |= dict.fromkeys(facts.redeclared, ("uses redeclared", "whose declaration changed"))
    features |= dict.fromkeys(facts.vanished, ("uses vanished", "which the change removed"))
    for document in request.documents:
        for passage, name in find_uses(request, document, frozenset(features)):
            feature, how = features[name]
            yield Signal(passage, feature, request.rarity(name), f"uses `{name}`, {how}")
        yield from _overrides(request, document)
        yield from _mentions(request, document)
    yield from _loaders(request)


def _overrides(request: ContextRequest, document: Document) -> Iterator[Signal]:
    altered = request.facts.altered
    for each in document.definitions:
        if each.kind in CALLABLES and each.name in altered and not each.local:
            reason = f"another `{each.name}`, which may override or mirror the changed one"
            for passage in document.passages_within(each.line, each.end_line):
                yield Signal(passage, "overrides", request.rarity(each.name), reason)


def _mentions(request: ContextRequest, document: Document) -> Iterator[Signal]:
    """Find the changed names anywhere in the text, strings and comments included."""
    facts, passages = request.facts, request.passages_of(document)
    changed = facts.changed | facts.vanished | facts.in_prose
    for passage in passages:
        if shared := passage.words & changed:
            name = request.rarest(shared)
            rarity, reason = request.rarity(name), f"mentions `{name}`, as the changed lines do"
            yield Signal(passage, "mentions", rarity, reason, supporting=rarity < _RARE_MENTION)
        if gone := passage.words & facts.vanished:
            name = request.rarest(gone)
            reason = f"mentions `{name}`, which the change removed"
            yield Signal(passage, "mentions vanished", request.rarity(name), reason)


def _loaders(request: ContextRequest) -> Iterator[Signal]:
    """Find code that names a changed template, query or other file that no import leads to."""
    paths = [file.old_path or file.path for file in request.files]
    names = {basename(path) for path in paths if "." in basename(path) and not language_of(path)}
    for name in sorted(names)[:_FILE_NAMES]:
        naming = [each for each in request.passages if name in each.text and each.document.source]
        for passage in naming:
            yield Signal(passage, "names file", len(naming) ** -0.25, f"names the changed `{name}`")


REFERENCES = Search("references", lambda request: 1.0, _find_references)


def _find_definitions(request: ContextRequest) -> Iterator[Signal]:
    facts, called = request.facts, _called(request)
    users = (("used", "change", facts.changed), ("tested", "changed tests", facts.in_tests))
    for document in request.documents:
        for each in document.definitions:
            if each.local or each.kind is SymbolKind.MODULE:
                continue
            for how, who, names in users:
                if each.name in names:
                    reason = f"defines `{each.name}`, used by the {who}"
                    yield from _definition_signals(request, document, each, how, reason)
            if each.name in called and each.kind in (*CALLABLES, SymbolKind.CLASS):
                yield from _callee(request, document, each)


def _called(request: ContextRequest) -> set[str]:
    called = set()
    for file in request.files:
        document, added = request.changed.get(file.path), {line.new for line in file.added()}
        if document and document.source and added:
            uses = document.source.references(request.facts.added)
            called |= {use.name for use in uses if use.called and use.line in added}
    return called


def _definition_signals(
    request: ContextRequest, document: Document, definition: Definition, how: str, reason: str
) -> Iterator[Signal]:
    rarity = request.rarity(definition.name)
    feature = f"in {how} {'function' if definition.kind in CALLABLES else 'class'}"
    passages = document.passages_within(definition.line, definition.end_line)
    yield Signal(passages[0], "declares", rarity, reason)
    if definition.kind not in VALUES:
        yield from (Signal(passage, feature, rarity, reason) for passage in passages)


def _callee(
    request: ContextRequest, document: Document, definition: Definition
) -> Iterator[Signal]:
    """Offer a called definition, and its signature alone, which costs fewer tokens."""
    head = document.passage_at(definition.line)
    last = min(definition.signature_end_line, head.end_line)
    signature = Passage(document, definition.line, last)
    reason = f"defines `{definition.name}`, which the new lines call"
    rarity = request.rarity(definition.name)
    yield Signal(head, "called", rarity, reason)
    yield Signal(signature, "signature", rarity, reason, Depth.SIGNATURE)


DEFINITIONS = Search("definitions", lambda request: 0.8, _find_definitions)


def _find_twins(request: ContextRequest) -> Iterator[Signal]:
    facts = request.facts
    removed, added = _pairs(facts.removed_lines), _pairs(facts.added_lines)
    lost = _whole(facts.removed_lines) - _whole(facts.added_lines)
    edited = removed | added
    names = names_of("\n".join(facts.removed_lines + facts.added_lines))
    sharing = {
        p: pairs_of(p.text) & edited for p in request.passages if not names.isdisjoint(p.words)
    }
    counts = Counter(pair for pairs in sharing.values() for pair in pairs)

    def likeness(pairs: set[Pair]) -> float:
        return math.log1p(3 * math.fsum(1 / counts[pair] for pair in pairs))

    for passage, pairs in sharing.items():
        if not lost.isdisjoint(map(str.strip, passage.lines)):
            yield Signal(passage, "same line", 1.0, "has a line that the change replaced")
        old, new = likeness(pairs & removed), likeness(pairs - removed)
        reason = "looks like the removed lines"
        yield Signal(passage, "like removed", old, reason, supporting=old < _ALIKE)
        yield Signal(
            passage, "like added", new, "looks like the new lines", supporting=new < _ALIKE
        )
        if gone := pairs - added:
            rarity = min(counts[pair] for pair in gone) ** -0.5
            yield Signal(passage, "removed phrase", rarity, reason, supporting=rarity < 0.2)


def _pairs(lines: Iterable[str]) -> set[Pair]:
    return {pair for line in lines for pair in pairs_of(line)}


def _whole(lines: Iterable[str]) -> set[str]:
    return {line for line in map(str.strip, lines) if len(line) >= _SHORTEST_LINE}


TWINS = Search("twins", lambda request: 1.0 if request.facts.removed_lines else 0.5, _find_twins)
