"""The whole function or class around each hunk; of one too long, what is nearest to the edit."""

from bisect import bisect_left
from collections.abc import Iterator

from impanel.change.kinds import is_test
from impanel.context.clues import edited_lines
from impanel.context.document import CALLABLES, Document, Matter, Passage
from impanel.context.offers import Background, Pick
from impanel.context.paths import is_chronicle
from impanel.context.request import ContextRequest
from impanel.domain.diff import ChangeKind, FileChange
from impanel.syntax import Definition, SymbolKind

_WINDOW = 12  # lines on each side, where a file has no syntax that we read
_SMALL_CLASS = 60


def _pick(request: ContextRequest) -> Iterator[Pick]:
    for file in request.files:
        document = request.changed.get(file.path)
        if document and file.kind is not ChangeKind.ADDED and not is_chronicle(file.path):
            yield from _around(file, document)


def _around(file: FileChange, document: Document) -> Iterator[Pick]:
    edited, added = sorted(edited_lines(file)), {line.new for line in file.added()}
    top = 0.5 if document.source and not is_test(file.path) else 0.05
    for start, end, reason in dict.fromkeys(s for line in edited for s in _spans(document, line)):
        if start < end and added.issuperset(range(start, end + 1)):
            continue
        for passage in document.passages_within(start, end):
            distance = 0 if passage.start_line <= start else _distance(passage, edited)
            lines = enumerate(passage.lines, passage.start_line)
            if any(number not in added and line.strip() for number, line in lines):
                yield Pick(passage, top / (1 + distance / 10), reason)


def _spans(document: Document, line: int) -> Iterator[tuple[int, int, str]]:
    if not document.source:
        yield line - _WINDOW, line + _WINDOW, "surrounds the change"
    elif outer := _scope(document.enclosing(line)):
        reason = f"the {outer.kind} `{outer.qualified_name}`, which the change edits"
        if outer.kind in CALLABLES or outer.end_line - outer.start_line < _SMALL_CLASS:
            yield outer.start_line, outer.end_line, reason
        else:
            yield outer.line, outer.line, reason
            yield line, line, reason
    elif any(each.matter is Matter.CODE for each in document.passages_within(line, line)):
        yield line, line, "surrounds the change"


def _scope(around: tuple[Definition, ...]) -> Definition | None:
    """The outermost function, since inner ones use its variables; else the innermost type."""
    functions = [each for each in around if each.kind in CALLABLES]
    others = [each for each in around if each.kind not in (SymbolKind.FIELD, SymbolKind.MODULE)]
    return functions[0] if functions else others[-1] if others else None


def _distance(passage: Passage, edited: list[int]) -> int:
    index = bisect_left(edited, passage.start_line)
    beside = edited[max(index - 1, 0) : index + 1]
    return min(max(passage.start_line - line, line - passage.end_line, 0) for line in beside)


ENCLOSING = Background("enclosing", lambda request: 0.3 * bool(request.changed), _pick, share=0.25)
