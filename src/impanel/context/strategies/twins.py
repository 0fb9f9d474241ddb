"""Code elsewhere that looks like the removed lines, and so may need the same edit."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator

from impanel.context.offers import Search, Signal
from impanel.context.request import ContextRequest
from impanel.context.words import Pair, names_of, pairs_of

_SHORTEST_LINE = 16
_ALIKE = 0.5


def _look(request: ContextRequest) -> Iterator[Signal]:
    clues = request.clues
    removed, added = _pairs(clues.removed_lines), _pairs(clues.added_lines)
    lost = _whole(clues.removed_lines) - _whole(clues.added_lines)
    edited = removed | added
    names = names_of("\n".join(clues.removed_lines + clues.added_lines))
    sharing = {
        p: pairs_of(p.text) & edited for p in request.passages if not names.isdisjoint(p.words)
    }
    holders = Counter(pair for pairs in sharing.values() for pair in pairs)

    def likeness(pairs: set[Pair]) -> float:
        return math.log1p(3 * math.fsum(1 / holders[pair] for pair in pairs))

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
            rarity = min(holders[pair] for pair in gone) ** -0.5
            yield Signal(passage, "removed phrase", rarity, reason, supporting=rarity < 0.2)


def _pairs(lines: Iterable[str]) -> set[Pair]:
    return {pair for line in lines for pair in pairs_of(line)}


def _whole(lines: Iterable[str]) -> set[str]:
    return {line for line in map(str.strip, lines) if len(line) >= _SHORTEST_LINE}


TWINS = Search("twins", lambda request: 1.0 if request.clues.removed_lines else 0.5, _look)
