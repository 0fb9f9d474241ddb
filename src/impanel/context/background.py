"""The strategies that pick what helps to understand the change.

Their relevance is on the searches' scale, where 0.01 is one chance in a hundred of being the
forgotten edit. So they give way to good evidence, and come before guesses.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice

from impanel.change.kinds import is_test
from impanel.context.document import CALLABLES, Document, Passage, PassageKind, names_of, parts_of
from impanel.context.facts import edited_lines
from impanel.context.files import FileReader
from impanel.context.offers import Background, Pick
from impanel.context.paths import (
    CONVENTION_FILES,
    folder_of,
    folders_above,
    is_changelog,
    module_of,
)
from impanel.context.request import ContextRequest
from impanel.context.searches import find_uses
from impanel.domain.diff import ChangeKind, FileChange
from impanel.git.search import PartOfTree
from impanel.syntax import Definition, SymbolKind

_WINDOW = 12  # lines on each side, where a file has no syntax that we read
_SMALL_CLASS = 60
_RARE_IN_TESTS = 0.5  # the rarity that a name needs, outside the changed module's own tests
_SHORT_TEST = 30  # lines
_CONVENTION_BYTES = 200_000
_MOST_FOLDERS = 100
_RULE = re.compile(r"\b(must|never|always|do not|don't|avoid|prefer|should|use|only)\b", re.I)
_CODE = re.compile(r"`([^`\n]+)`|\b(\w+_\w+|[a-z]+[A-Z]\w+)\b")


def _pick_enclosing(request: ContextRequest) -> Iterator[Pick]:
    for file in request.files:
        document = request.changed.get(file.path)
        if document and file.kind is not ChangeKind.ADDED and not is_changelog(file.path):
            yield from _around(file, document)


def _around(file: FileChange, document: Document) -> Iterator[Pick]:
    edited, shown = sorted(edited_lines(file)), {it.new for it in file.lines() if it.mark != "-"}
    top = 0.003 if document.source and not is_test(file.path) else 0.0005
    for start, end, reason in dict.fromkeys(s for line in edited for s in _spans(document, line)):
        if start < end and shown.issuperset(range(start, end + 1)):
            continue
        for passage in document.passages_within(start, end):
            distance = 0 if passage.start_line <= start else _distance(passage, edited)
            lines = enumerate(passage.lines, passage.start_line)
            if any(number not in shown and line.strip() for number, line in lines):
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
    elif any(each.matter is PassageKind.CODE for each in document.passages_within(line, line)):
        yield line, line, "surrounds the change"


def _scope(around: tuple[Definition, ...]) -> Definition | None:
    """The definition to show: the outermost function, or else the innermost type."""
    functions = [each for each in around if each.kind in CALLABLES]
    others = [each for each in around if each.kind not in (SymbolKind.FIELD, SymbolKind.MODULE)]
    return functions[0] if functions else others[-1] if others else None


def _distance(passage: Passage, edited: list[int]) -> int:
    index = bisect_left(edited, passage.start_line)
    beside = edited[max(index - 1, 0) : index + 1]
    return min(max(passage.start_line - line, line - passage.end_line, 0) for line in beside)


ENCLOSING = Background(
    "enclosing", lambda request: 0.3 if request.changed else 0, _pick_enclosing, share=0.25
)


def _pick_tests(request: ContextRequest) -> Iterator[Pick]:
    for document in request.documents:
        if not is_test(document.path):
            continue
        own = module_of(document.path) in request.facts.modules
        for passage, name in find_uses(request, document, request.facts.altered):
            rarity = request.rarity(name)
            if passage.matter is PassageKind.CODE and (own or rarity >= _RARE_IN_TESTS):
                relevance = (0.002 if own else 0.001) * rarity
                for part in filter(request.is_unseen, _whole_test(document, passage)):
                    yield Pick(part, relevance * (1 if part == passage else 0.9), f"tests `{name}`")


def _whole_test(document: Document, passage: Passage) -> tuple[Passage, ...]:
    for each in document.enclosing(passage.start_line):
        if each.kind in CALLABLES and each.end_line - each.start_line < _SHORT_TEST:
            return (passage, *document.passages_within(each.start_line, each.end_line))
    return (passage,)


TESTS = Background(
    "tests", lambda request: 0.15 if request.facts.altered else 0, _pick_tests, share=0.08
)


def _pick_conventions(request: ContextRequest) -> Iterator[Pick]:
    base, facts = request.change.base, request.facts
    if base is None:
        return
    places = _convention_paths(request)
    paths = tuple(sorted({path for nearest_first in places for path in nearest_first}))
    reader = FileReader(PartOfTree(base.repository, base.id, paths), request.visible)
    nearest = (path for each in places for path in islice(filter(reader.can_read, each), 1))
    documents, _ = reader.read(dict.fromkeys(nearest), _CONVENTION_BYTES)
    request.skipped.extend(reader.skipped())
    names = facts.changed | facts.altered | facts.modules
    subjects = facts.altered | facts.modules | facts.folders
    topics = {part for name in subjects for part in parts_of(name)}
    for document in documents:
        for passage in document.passages:
            if pick := _pick_convention(passage, names, topics):
                yield pick


def _convention_paths(request: ContextRequest) -> list[list[str]]:
    """The paths at which each convention file may be, nearest first, for each changed folder."""
    chains = dict.fromkeys(tuple(folders_above(file.path)) for file in request.files)
    return [
        [folder + name for folder in (*chain, ".github/", "docs/")]
        for chain in islice(chains, _MOST_FOLDERS)
        for name in CONVENTION_FILES
    ]


def _pick_convention(passage: Passage, names: frozenset[str], topics: set[str]) -> Pick | None:
    """Pick a passage of a convention file if it names changed code or states a rule."""
    if quoted := names_of(" ".join(map("".join, _CODE.findall(passage.text)))) & names:
        return Pick(passage, 0.004, f"a convention that names `{min(quoted)}`")
    if not _RULE.search(passage.text):
        return None
    if shared := topics & {part for word in passage.words for part in parts_of(word)}:
        return Pick(passage, 0.001, f"a convention that mentions `{min(shared)}`")
    if passage.path.endswith("CONTRIBUTING.md"):  # mostly about process, not code
        return None
    return Pick(passage, 0.0005, f"a convention for {folder_of(passage.path) or 'the repository'}")


CONVENTIONS = Background("conventions", lambda request: 0.1, _pick_conventions, share=0.08)
