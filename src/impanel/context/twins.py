"""The strategy that finds copies and near copies of the changed lines."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from impanel.context.document import Pair, Passage, names_of, pairs_of, words_of
from impanel.context.offers import Search, Signal
from impanel.context.priors import WordCounts
from impanel.context.request import ContextRequest

_SHORTEST_LINE = 16
_MOST_LINES = 400  # of the change, that every candidate line is compared with
_ALIKE = 0.18  # the likeness of two lines from which it is a reason
_COMMON = 8  # a word in more than one passage of so many says nothing
_FEW = 20  # passages; a word in no more is never common
_CHANCE = 4.0  # added to the weight of two lines, so that short ones are less alike


class _ChangedLines:
    """Lines of the change, indexed by their words. Rare words weigh more."""

    def __init__(self, lines: Iterable[str], counts: WordCounts) -> None:
        self._counts = counts
        self._holding: dict[str, list[int]] = defaultdict(list)
        self._totals: list[float] = []
        distinct = (words for words in dict.fromkeys(map(words_of, lines)) if len(words) > 1)
        for number, words in enumerate(islice(distinct, _MOST_LINES)):
            self._totals.append(math.fsum(map(self._weight, words)))
            for word in words:
                if counts.of[word] <= max(counts.passages / _COMMON, _FEW):
                    self._holding[word].append(number)

    def closest(self, passage: Passage) -> tuple[float, int, bool]:
        """The passage's line most like one of these: how alike, from 0 to 1, and its number.

        The last is whether they share several words, one of them a name.
        """
        best = 0.0, passage.start_line, False
        if passage.words.isdisjoint(self._holding):
            return best
        for number, line in enumerate(passage.lines, passage.start_line):
            words = words_of(line)
            shared: dict[int, list[str]] = defaultdict(list)
            for word in words & self._holding.keys():
                for other in self._holding[word]:
                    shared[other].append(word)
            total = math.fsum(map(self._weight, words)) if shared else 0
            for other, both in shared.items():
                weight = math.fsum(map(self._weight, both))
                likeness = weight / (total + self._totals[other] - weight + _CHANCE)
                if likeness >= best[0]:
                    several = len(both) > 1 and bool(names_of(" ".join(both)))
                    best = max(best, (likeness, number, several))
        return best

    def _weight(self, word: str) -> float:
        return math.log((self._counts.passages + _FEW) / (self._counts.of[word] + 0.5))


def _find_twins(request: ContextRequest) -> Iterator[Signal]:
    yield from _like_lines(request)
    yield from _like_phrases(request)


def _like_lines(request: ContextRequest) -> Iterator[Signal]:
    facts = request.facts
    removed, added = (set(map(str.strip, it)) for it in (facts.removed_lines, facts.added_lines))
    for verb, lines in (("removed", removed - added), ("added", added - removed)):
        index = _ChangedLines(sorted(lines), request.counts)
        for passage in request.passages:
            likeness, number, several = index.closest(passage)
            if likeness:
                reason = f"line {number} is like one that the change {verb}"
                weak = likeness < _ALIKE or not several
                yield Signal(passage, f"line like {verb}", likeness**0.5, reason, supporting=weak)
    lost = {line for line in removed - added if len(line) >= _SHORTEST_LINE and names_of(line)}
    for passage in request.passages:
        if not lost.isdisjoint(map(str.strip, passage.lines)):
            yield Signal(passage, "same line", 1.0, "has a line that the change replaced")


def _like_phrases(request: ContextRequest) -> Iterator[Signal]:
    """Find shared pairs of tokens. They are too small to be a reason, and only support others."""
    facts = request.facts
    removed, added = _pairs(facts.removed_lines), _pairs(facts.added_lines)
    edited = removed | added
    names = names_of("\n".join(facts.removed_lines + facts.added_lines))
    sharing = {
        p: pairs_of(p.text) & edited for p in request.passages if not names.isdisjoint(p.words)
    }
    counts = Counter(pair for pairs in sharing.values() for pair in pairs)

    def likeness(pairs: set[Pair]) -> float:
        return math.log1p(3 * math.fsum(1 / counts[pair] for pair in pairs))

    for passage, pairs in sharing.items():
        strengths = {
            "like removed": likeness(pairs & removed),
            "like added": likeness(pairs - removed),
            "removed phrase": max((counts[pair] ** -0.5 for pair in pairs - added), default=0),
        }
        yield from (Signal(passage, *each, "", supporting=True) for each in strengths.items())


def _pairs(lines: Iterable[str]) -> set[Pair]:
    return {pair for line in lines for pair in pairs_of(line)}


TWINS = Search("twins", lambda request: 1.0 if request.facts.removed_lines else 0.5, _find_twins)
