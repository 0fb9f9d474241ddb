"""From the likeness of pairs to groups, in time that grows with the number of findings."""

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

Key = tuple[str, str | int]  # a file ("" for any), and a stem or a cell of lines
Score = Callable[[int, int], float]


def group(findings: Sequence[Finding], threshold: float = THRESHOLD) -> list[tuple[Finding, ...]]:
    """Each group's first finding is its representative, and has the group's worst severity.

    The result does not depend on the order of `findings`.
    """
    copies = Counter(findings)
    distinct = sorted(copies, key=_order)
    profiles = [Features.of(finding) for finding in distinct]

    @cache
    def compare(one: int, other: int) -> float:
        return likeness(profiles[one], profiles[other])

    def score(one: int, other: int) -> float:
        return compare(one, other) if one < other else compare(other, one)

    links = [pair for pair in set(_candidates(profiles)) if score(*pair) >= threshold]
    links.sort(key=lambda pair: (-score(*pair), pair))
    groups = _join(len(distinct), links, score, threshold)
    ranked = (_best_first(members, distinct, score) for members in groups)
    return [tuple(found for found in members for _ in range(copies[found])) for members in ranked]


def _order(finding: Finding) -> tuple[str, int, str, str]:
    return finding.file, finding.line or 0, finding.claim, repr(finding)


def _candidates(profiles: Sequence[Features]) -> Iterator[tuple[int, int]]:
    """The pairs worth comparing: those near each other, and those that share their rarest words."""
    index: defaultdict[Key, list[int]] = defaultdict(list)
    for number, profile in enumerate(profiles):
        for key in {*_cells(profile), *_stems(profile, profile.finding.file), *_stems(profile, "")}:
            index[key].append(number)
    for number, profile in enumerate(profiles):
        for keys in (_cells(profile), _stems(profile, profile.finding.file)):
            found = {number}
            for listed in sorted((index[key] for key in keys), key=len):
                at = bisect_left(listed, number)
                found.update(listed[max(at - _NEIGHBOURS, 0) : at + _NEIGHBOURS + 1])
                if len(found) > _NEIGHBOURS:
                    break
            yield from ((min(number, n), max(number, n)) for n in found - {number})


def _cells(profile: Features) -> list[Key]:
    if not profile.lines:
        return []
    first, last = profile.lines[0] // _LINES_IN_CELL, (profile.lines[-1] + REACH) // _LINES_IN_CELL
    return [(profile.finding.file, cell) for cell in range(first, last + 1)]


def _stems(profile: Features, file: str) -> list[Key]:
    # The whole claim is a key too, so that equal claims meet even if they hold no word.
    return [(file, stem) for stem in (profile.finding.claim, *profile.words)]


def _join(
    count: int, links: Sequence[tuple[int, int]], score: Score, threshold: float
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


def _mean_score(ours: Sequence[int], theirs: Sequence[int], score: Score) -> float:
    total = 0.0
    for one in ours:
        total += sum(score(one, other) for other in theirs)
        if total == NEVER:
            break
    return total / (len(ours) * len(theirs))


def _best_first(members: Sequence[int], findings: Sequence[Finding], score: Score) -> list[Finding]:
    """Among the gravest, the one most like what the other reviewers said speaks for all."""

    def rank(member: int) -> tuple[int, bool, bool, bool, float, int]:
        found = findings[member]
        others = (n for n in members if findings[n].reviewer != found.reviewer)
        support = math.fsum(score(member, other) for other in others)
        vague = (not found.file, not found.line)
        return found.severity.rank, not found.rule, *vague, -support, -len(found.claim)

    return [findings[member] for member in sorted(members, key=rank)]
