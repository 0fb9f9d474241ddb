"""Grouping findings by the likeness of pairs, in time linear in their number."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache

from impanel.domain.findings import Finding
from impanel.jury.merging.likeness import NEVER, REACH, Features, likeness

THRESHOLD = 0.42  # the mean likeness at which two groups become one
MAX_GROUP = 200  # different findings; every two in a group are compared

_NEIGHBOURS = 24  # sought for each finding by its place, and again by its words
_LINES_IN_CELL = 8

_IndexKey = tuple[str, str | int]  # a file ("" for any), and a stem or a cell of lines
_Score = Callable[[int, int], float]


def group(findings: Sequence[Finding], threshold: float = THRESHOLD) -> list[tuple[Finding, ...]]:
    """Group the findings that name one defect.

    A group's first finding is its representative, and has its worst severity. The result does not
    depend on the order of `findings`.
    """
    copies = Counter(findings)
    distinct = sorted(copies, key=_order)
    features = [Features.of(finding) for finding in distinct]

    @cache
    def compare(one: int, other: int) -> float:
        return likeness(features[one], features[other])

    def score(one: int, other: int) -> float:
        return compare(one, other) if one < other else compare(other, one)

    links = [pair for pair in set(_candidates(features)) if score(*pair) >= threshold]
    links.sort(key=lambda pair: (-score(*pair), pair))
    groups = _join(len(distinct), links, score, threshold)
    ranked = (_best_first(members, distinct, score) for members in groups)
    return [tuple(found for found in members for _ in range(copies[found])) for members in ranked]


def _order(finding: Finding) -> tuple[str, int, str, str]:
    return finding.file, finding.line or 0, finding.claim, repr(finding)


def _candidates(features: Sequence[Features]) -> Iterator[tuple[int, int]]:
    """The pairs worth comparing: those near each other, and those that share their rarest words."""
    index: defaultdict[_IndexKey, list[int]] = defaultdict(list)
    for number, each in enumerate(features):
        for key in {*_cells(each), *_stems(each, each.finding.file), *_stems(each, "")}:
            index[key].append(number)
    for number, each in enumerate(features):
        for keys in (_cells(each), _stems(each, each.finding.file)):
            found = {number}
            for listed in sorted((index[key] for key in keys), key=len):
                at = bisect_left(listed, number)
                found.update(listed[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1])
                if len(found) > _NEIGHBOURS:
                    break
            yield from ((min(number, n), max(number, n)) for n in found - {number})


def _cells(each: Features) -> list[_IndexKey]:
    if not each.lines:
        return []
    first, last = each.lines[0] // _LINES_IN_CELL, (each.lines[-1] + REACH) // _LINES_IN_CELL
    return [(each.finding.file, cell) for cell in range(first, last + 1)]


def _stems(each: Features, file: str) -> list[_IndexKey]:
    # The whole claim is a key too, so that equal claims meet even if they hold no word.
    return [(file, stem) for stem in (each.finding.claim, *each.words)]


def _join(
    count: int, links: Sequence[tuple[int, int]], score: _Score, threshold: float
) -> list[tuple[int, ...]]:
    """Follow the links, strongest first, wherever the two groups are alike on average.

    So a finding that names two defects joins one of them, and does not tie them together.
    """
    home: list[tuple[int, ...]] = [(number,) for number in range(count)]
    refused = set()
    for one, other in links:
        ours, theirs = home[one], home[other]
        attempt = (ours[0], len(ours), theirs[0], len(theirs))
        if ours is theirs or len(ours) + len(theirs) > MAX_GROUP or attempt in refused:
            continue
        if _mean_score(ours, theirs, score) < threshold:
            refused.add(attempt)
            continue
        both = tuple(sorted(ours + theirs))
        for member in both:
            home[member] = both
    return [members for number, members in enumerate(home) if members[0] == number]


def _mean_score(ours: Sequence[int], theirs: Sequence[int], score: _Score) -> float:
    total = 0.0
    for one in ours:
        total += sum(score(one, other) for other in theirs)
        if total == NEVER:
            break
    return total / (len(ours) * len(theirs))


def _best_first(
    members: Sequence[int], findings: Sequence[Finding], score: _Score
) -> list[Finding]:
    """Sort a group: the most severe first, and of those the one most like the others' reports."""

    def rank(member: int) -> tuple[int, bool, bool, bool, float, int]:
        found = findings[member]
        others = (n for n in members if findings[n].reviewer != found.reviewer)
        support = math.fsum(score(member, other) for other in others)
        vague = (not found.file, not found.line)
        return found.severity.rank, not found.rule, *vague, -support, -len(found.claim)

    return [findings[member] for member in sorted(members, key=rank)]
