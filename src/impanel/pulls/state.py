"""What a pull request remembers between runs, kept in hidden markers on our own comments."""

import base64
import json
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import StrEnum
from typing import TypeVar

from impanel.domain.calls import CallRecord
from impanel.domain.errors import ExitCode
from impanel.domain.findings import Case
from impanel.domain.review import Review, ReviewOutcome, SeatKind, Subject, Verdict
from impanel.domain.stored import NotUnderstood, from_stored, to_stored
from impanel.domain.text import count
from impanel.jury import decide
from impanel.pulls.anchors import Anchor
from impanel.pulls.shown import Shown, thread_shows_block

T = TypeVar("T")

SUMMARY = "<!-- impanel:summary "
THREAD = "<!-- impanel:finding "
MAX_MARKER = 35_000
_MAX_UNPACKED = 20_000_000
_EMPTY = f"{SUMMARY}-->"
_ALL_KEYS = " keys=all"  # the first release's markers lack it, and leave out every default
_PACKED = re.compile(rf"({_ALL_KEYS})? v1=([A-Za-z0-9+/=]+) -->")
_ID = re.compile(r"F[0-9]{1,9}")


class FindingState(StrEnum):
    OPEN = "open"
    FIXED = "fixed"
    DISMISSED = "dismissed"


@dataclass(frozen=True, slots=True)
class TrackedFinding:
    """A finding over a pull request's life. Its id is never given to another."""

    case: Case
    anchor: Anchor = field(default_factory=Anchor)
    fate: FindingState = FindingState.OPEN
    commit: str = ""  # the head at which it was settled
    by: str = ""  # who dismissed it
    reason: str = ""
    scripted: bool = False  # only `--mock` raised it, so the next real review withdraws it

    @property
    def blocks(self) -> bool:
        return self.fate is FindingState.OPEN and self.case.blocks


@dataclass(frozen=True, slots=True)
class CheckOverride:
    head: str
    target: str  # another target makes another change of the same head
    by: str
    reason: str


@dataclass(frozen=True, slots=True)
class PullState:
    review: Review  # the jury's latest word, less its bulk; its reasons say what it lacks
    target: str = ""
    findings: tuple[TrackedFinding, ...] = ()
    overrides: tuple[CheckOverride, ...] = ()
    spend: Mapping[str, Mapping[str, Decimal]] = field(default_factory=dict)  # by run, then juror
    attribution: bool = True  # whether the summary ends with who reviewed
    issued: int = 0  # the highest id so far
    unlisted: int = 0  # blocking findings for which the marker had no room
    lost: str = ""  # which earlier marker could not be read, until a whole review has replaced it

    @property
    def head(self) -> str:
        return self.review.subject.head_commit or ""

    @property
    def base(self) -> str:
        return self.review.subject.base_commit or ""

    @property
    def override(self) -> CheckOverride | None:
        here = (self.head, self.target)
        return next((it for it in self.overrides if (it.head, it.target) == here), None)

    @property
    def blocking(self) -> int:
        return sum(finding.blocks for finding in self.findings) + self.unlisted

    @property
    def passes(self) -> bool:
        clear = is_conclusive(self.review) and not self.blocking and not self.lost
        return self.override is not None or clear

    @property
    def spent(self) -> Decimal:
        return sum(self.spent_by_juror.values(), Decimal(0))

    @property
    def spent_by_juror(self) -> dict[str, Decimal]:
        totals: dict[str, Decimal] = {}
        for juror, usd in (item for run in self.spend.values() for item in run.items()):
            totals[juror] = totals.get(juror, Decimal(0)) + usd
        return totals

    def charged(self, run: str, calls: Iterable[CallRecord]) -> "PullState":
        """Kept by run, so that one which is resumed or posted again is counted once."""
        paid: dict[str, Decimal] = {}
        for call in calls:
            if call.usage.usd:
                paid[call.juror] = paid.get(call.juror, Decimal(0)) + call.usage.usd
        for juror, usd in self.spend.get(run, {}).items():
            paid[juror] = max(usd, paid.get(juror, usd))
        return replace(self, spend={**self.spend, run: paid}) if paid else self

    def standing(self, *, ci: bool) -> Review:
        """The review as it stands, with earlier findings and with what people decided."""
        cases = [finding.case for finding in self.findings if finding.fate is FindingState.OPEN]
        cases.sort(key=lambda case: (not case.blocks, case.severity.rank))
        shortfalls = list(self.review.outcome.reasons)
        if self.unlisted:
            shortfalls.append(
                f"The summary had no room for {count(self.unlisted, 'blocking finding')}"
            )
        if self.lost:
            shortfalls.append(f"{self.lost}, so the whole change needs a review")
        outcome = decide(self._verdict(cases), cases, shortfalls, ci=ci)
        if override := self.override:
            why = f"{override.by} overrode the check for this commit: {override.reason}"
            outcome = replace(outcome, exit_code=ExitCode.OK, reasons=(*outcome.reasons, why))
        conduct = replace(self.review.conduct, ci=ci)
        return replace(self.review, cases=tuple(cases), outcome=outcome, conduct=conduct)

    def _verdict(self, cases: Sequence[Case]) -> Verdict:
        verdict = self.review.outcome.verdict
        if self.blocking:
            return Verdict.REQUEST_CHANGES
        dismissals = any(finding.fate is FindingState.DISMISSED for finding in self.findings)
        if verdict is Verdict.REQUEST_CHANGES and dismissals:
            return Verdict.COMMENT  # people lift a block; only the jury approves
        return Verdict.COMMENT if verdict is Verdict.NOTHING_TO_REVIEW and cases else verdict


def is_conclusive(review: Review) -> bool:
    """Complete, of a known commit, and neither scripted nor the analysers' for want of a key."""
    kinds = {seat.kind for seat in review.models}
    empty = review.outcome.verdict is Verdict.NOTHING_TO_REVIEW
    judged = empty or SeatKind.MODEL in kinds or not (kinds or review.conduct.detected)
    return review.outcome.complete and bool(review.subject.head_commit) and judged


def is_scripted(review: Review) -> bool:
    return any(seat.kind is SeatKind.SCRIPTED for seat in review.models)


def unreviewed(subject: Subject) -> Review:
    """What a record holds in place of a review that never came to an end."""
    why = ("This commit has not been reviewed",)
    return Review("", subject, ReviewOutcome(Verdict.NO_QUORUM, False, ExitCode.INCOMPLETE, why))


def summary_marker(record: PullState | None) -> str:
    """As much of the record as fits. What blocks is the last to go, and is counted if it must."""
    if record is None:
        return _EMPTY
    packed = next(it for it in map(_pack, _smaller(record)) if len(it) <= MAX_MARKER)
    return f"{SUMMARY}head={record.head} base={record.base}{_ALL_KEYS} v1={packed} -->"


def thread_marker(finding: TrackedFinding) -> str:
    return f"{THREAD}{finding.case.id} {finding.fate}{_ALL_KEYS} v1={_pack(_bare(finding))} -->"


def read_state(body: str) -> PullState | None:
    """None unless the comment's marker holds a record that is understood."""
    with suppress(NotUnderstood):
        return _summary_record(body)
    return None


def recover_state(body: str) -> PullState | None:
    """A summary's record. If that is not understood, one that says so, and vouches for nothing."""
    try:
        return _summary_record(body)
    except NotUnderstood as error:
        shown = Shown.in_summary(body)
        lost = (
            f"The earlier summary's marker could not be read ({error}). Its text showed "
            f"{count(shown.blocking, 'blocking finding')} and a cost of ${shown.spent:.4f}"
        )
        spend = {"earlier": {"unknown": shown.spent}} if shown.spent else {}
        return PullState(unreviewed(Subject("")), spend=spend, issued=shown.issued, lost=lost)


def read_thread(body: str) -> TrackedFinding | None:
    """None unless the comment's marker holds a finding that is understood."""
    with suppress(NotUnderstood):
        finding, has_all_keys = _unpack(TrackedFinding, body)
        is_named = body.startswith(f"{THREAD}{finding.case.id} {finding.fate} ")
        lost_block = not has_all_keys and thread_shows_block(body) and not finding.blocks
        if is_named and _ID.fullmatch(finding.case.id) and not lost_block:
            return finding
    return None


def thread_id(body: str) -> str | None:
    """The id that a thread's marker gives in the clear, also if the rest is not understood."""
    found = _ID.match(body, len(THREAD)) if body.startswith(THREAD) else None
    return found[0] if found else None


def _summary_record(body: str) -> PullState | None:
    if not body.startswith(SUMMARY):
        return None
    if body.startswith(_EMPTY) and Shown.in_summary(body) == Shown():
        return None
    record, has_all_keys = _unpack(PullState, body)
    if not all(_ID.fullmatch(finding.case.id) for finding in record.findings):
        raise NotUnderstood("a finding's id is malformed")
    if not has_all_keys and _lacks_something(record, Shown.in_summary(body)):
        raise NotUnderstood("it holds less than the summary says")
    return record


def _lacks_something(record: PullState, shown: Shown) -> bool:
    """Where defaults are left out, a lost key shows only against what else was written."""
    was_blocked = record.review.outcome.exit_code is ExitCode.BLOCKED
    has_cause = record.unlisted or any(finding.case.blocks for finding in record.findings)
    return (
        (record.passes and (shown.fails or (was_blocked and not has_cause)))
        or record.blocking < shown.blocking
        or Decimal(f"{record.spent:.4f}") < shown.spent
    )


def _smaller(record: PullState) -> Iterator[PullState]:
    yield record
    record = replace(record, review=replace(record.review, coverage=(), discarded=(), context=()))
    yield record
    outcome = record.review.outcome
    review = Review(
        record.review.run_id,
        record.review.subject,
        replace(outcome, reasons=tuple(reason[:300] for reason in outcome.reasons[:10])),
        record.review.summary[:2000],
        tuple(replace(it, error=it.error and it.error[:200]) for it in record.review.ballots[:50]),
        conduct=record.review.conduct,
        classification=record.review.classification,
    )
    kept = sorted(map(_bare, record.findings), key=lambda it: (not it.blocks, not it.by))
    spend = {"earlier": record.spent_by_juror} if len(record.spend) > 200 else record.spend
    while True:
        unlisted = record.blocking - sum(finding.blocks for finding in kept)
        yield replace(record, review=review, findings=tuple(kept), unlisted=unlisted, spend=spend)
        if not kept:
            break
        kept = kept[: len(kept) * 3 // 4]
    yield PullState(unreviewed(Subject("")), lost=record.lost)


def _bare(finding: TrackedFinding) -> TrackedFinding:
    """Enough to know it again and to name it."""
    case, first = finding.case, finding.case.representative
    first = replace(first, claim=first.claim[:300], quote="", evidence="", suggested_fix="")
    members = (replace(first, reviewer=it.reviewer, rule=it.rule) for it in case.findings)
    bare = replace(case, representative=first, findings=tuple(dict.fromkeys(members)))
    return replace(
        finding, case=replace(bare, votes=(), ruling=None, excerpt=None, replacement=None)
    )


def _pack(value: object) -> str:
    text = json.dumps(value, default=to_stored)
    return base64.b64encode(zlib.compress(text.encode(), 9)).decode()


def _unpack(kind: type[T], body: str) -> tuple[T, bool]:
    """The marker's value, and whether it was written with all its keys."""
    found = _PACKED.search(body.partition("\n")[0])
    if found is None:
        raise NotUnderstood("it is damaged, or a newer impanel wrote it")
    try:
        unpacker = zlib.decompressobj()
        data = json.loads(unpacker.decompress(base64.b64decode(found[2]), _MAX_UNPACKED))
    except (ValueError, RecursionError, zlib.error):
        raise NotUnderstood("it is damaged") from None
    if not unpacker.eof:  # so its checksum was not reached
        raise NotUnderstood("it is cut short")
    return from_stored(kind, data, allow_missing=not found[1]), bool(found[1])
