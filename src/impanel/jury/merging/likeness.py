"""How likely it is that two findings name one defect, and the features that are compared."""

import math
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from typing import Self

from impanel.domain.findings import Finding
from impanel.jury.merging import words
from impanel.jury.merging.kinds import OF_ONE_VALUE, kinds_in
from impanel.jury.merging.words import Vector, cosine

_MAX_SPAN = 30  # lines; a finding on a whole class is not at the same place as all within it
_MAX_CHARACTERS = 2000
_EVIDENCE_WEIGHT = 0.5
_TOKEN = re.compile(r"\w+|\S")
NEVER = -math.inf
REACH = 5  # lines between two reports of one defect

# What is added to the cosine of two findings' words.
_SAME_LINES = 0.15
_EACH_LINE_APART = -0.03
_SAME_DEFECT_THERE = 0.5  # by kind or by fix; enough alone, up to two lines apart
_SAME_KIND_ANYWHERE = 0.1
_SAID_TWICE = -0.15  # a reviewer who lists two findings for a line mostly means two

_SAME_SENTENCE = 0.85


@dataclass(frozen=True, slots=True)
class Features:
    """The parts of a finding that are compared."""

    finding: Finding
    lines: range  # empty if the place is unknown
    old_lines: range  # empty unless it quotes removed lines
    words: Vector  # the claim and the evidence
    prose: Vector  # the same without the names of code
    names: frozenset[str]  # in the claim
    values: frozenset[str]  # those names that may be variables
    exceptions: frozenset[str]
    kinds: frozenset[str]  # by the claim, or else by the evidence
    all_kinds: frozenset[str]
    hints: frozenset[str]
    edit: tuple[str, ...]  # the tokens that its fix adds to its quote

    @classmethod
    def of(cls, finding: Finding) -> Self:
        texts = (finding.claim, finding.evidence, finding.quote, finding.suggested_fix)
        claim, evidence, quote, fix = (
            unicodedata.normalize("NFC", text[:_MAX_CHARACTERS]) for text in texts
        )

        def said(without: frozenset[str] = frozenset()) -> Vector:
            main, more = words.vector(claim, without), words.vector(evidence, without)
            return words.blend(main, more, _EVIDENCE_WEIGHT)

        names = words.names(claim, quote)
        claimed, shown = kinds_in(claim), kinds_in(evidence)
        old_line = finding.old_line or 0
        return cls(
            finding=finding,
            lines=_span(finding.line if finding.file else None, finding.end_line),
            old_lines=_span(old_line, old_line + quote.strip().count("\n")),
            words=said(),
            prose=said(without=names | words.names(evidence, quote)),
            names=names,
            values=words.values(claim, quote),
            exceptions=words.exceptions(f"{claim} {evidence}"),
            kinds=claimed.named or shown.named,
            all_kinds=claimed.named | shown.named,
            hints=claimed.hinted | shown.hinted,
            edit=_edit(quote, fix),
        )


def _span(first: int | None, last: int | None) -> range:
    if not first:
        return range(0)
    return range(first, min(max(last or 0, first), first + _MAX_SPAN) + 1)


def _edit(quote: str, fix: str) -> tuple[str, ...]:
    """The tokens that a fix adds to its quote; none if it keeps too little of it to be code."""
    before, after = Counter(_TOKEN.findall(quote)), Counter(_TOKEN.findall(fix))
    is_code = 2 * (before & after).total() > before.total()
    return tuple(sorted((after - before).elements())) if is_code else ()


def likeness(one: Features, other: Features) -> float:
    """A score that is higher for more alike findings, or NEVER if they must not share a group."""
    a, b = one.finding, other.finding
    if (a.file and b.file and a.file != b.file) or _outranks(a, b) or _outranks(b, a):
        return NEVER
    if a.claim != b.claim and _other_kinds(one, other):
        return NEVER
    return _by_place(one, other) if one.lines and other.lines else _by_words(one, other)


def _by_words(one: Features, other: Features) -> float:
    if _same_of_other_names(one, other):
        return NEVER
    said = 1 if one.finding.claim == other.finding.claim else cosine(one.words, other.words)
    return said + _SAME_KIND_ANYWHERE * _same_kind(one, other)


def _by_place(one: Features, other: Features) -> float:
    a, b = one.finding, other.finding
    # A whole removed block stands at one line, so only its old lines tell its parts apart.
    gap = max(_gap(one.lines, other.lines), _gap(one.old_lines, other.old_lines))
    one_source = a.reviewer == b.reviewer or bool(a.rule and b.rule)
    if gap > (0 if one_source else REACH):
        return NEVER
    nearness = gap * _EACH_LINE_APART if gap else _SAME_LINES
    if a.claim == b.claim:
        return 1 + nearness + _SAME_DEFECT_THERE
    if (gap or one_source) and _same_of_other_names(one, other):
        return NEVER
    # As with "`user` may be None" and "`account` is not checked for None".
    if (gap or one.kinds & other.kinds & OF_ONE_VALUE) and _disjoint(one.values, other.values):
        return NEVER
    # Names only repeat what the place has told: any defect there would use them.
    said = cosine(one.prose, other.prose)
    if one_source:
        return said + _SAID_TWICE
    alike = _same_kind(one, other) or (not gap and (_hinted(one, other) or _same_fix(one, other)))
    return said + nearness + _SAME_DEFECT_THERE * alike


def _outranks(finding: Finding, analysed: Finding) -> bool:
    """Whether `finding` is of another rule than an analyser's finding, or is more severe.

    An analyser's finding starts as verified, and must not pass that on to such a finding.
    """
    if not analysed.rule:
        return False
    if finding.rule:
        return finding.rule != analysed.rule
    return finding.severity.rank < analysed.severity.rank


def _gap(one: range, other: range) -> int:
    return max(one[0] - other[-1], other[0] - one[-1], 0) if one and other else 0


def _same_kind(one: Features, other: Features) -> bool:
    """Whether each one's kind is named by the other, in its claim or its evidence."""
    return bool(one.kinds & other.all_kinds and other.kinds & one.all_kinds)


def _other_kinds(one: Features, other: Features) -> bool:
    if one.kinds and other.kinds:
        return not _same_kind(one, other)
    return _disjoint(one.exceptions, other.exceptions)


def _hinted(one: Features, other: Features) -> bool:
    hints = one.kinds & other.hints or other.kinds & one.hints
    return bool(hints or one.exceptions & other.exceptions)


def _same_fix(one: Features, other: Features) -> bool:
    return bool(one.edit) and one.edit == other.edit


def _disjoint(one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether both sets have members, and share none."""
    return bool(one and other) and one.isdisjoint(other)


def _same_of_other_names(one: Features, other: Features) -> bool:
    """Whether they say one thing of different names, as in "`a` has no test", "`b` has no test"."""
    differ = one.names - other.names and other.names - one.names
    return bool(differ) and cosine(one.prose, other.prose) >= _SAME_SENTENCE
