"""The first phase: every juror reads every shard, alone."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from impanel.change import Shard
from impanel.domain.calls import Answer, CallFailure, FailureKind, Phase, Request, Turn
from impanel.domain.findings import Discarded, Finding
from impanel.domain.review import Statement
from impanel.jury.grounding import ground, without_place
from impanel.jury.member import Member
from impanel.jury.requests import PromptBuilder, prompt, review_material
from impanel.jury.review_answers import TOO_MANY, ReviewReader, not_in
from impanel.jury.session import Session


@dataclass(frozen=True)
class ShardInput:
    """A shard, and what is shown beside it."""

    shard: Shard
    context: str = ""
    evidence: tuple[Finding, ...] = ()  # the analysers'
    guidance: str = ""

    def request(self, briefing: PromptBuilder) -> Request:
        material = review_material(self.shard.text, self.context, self.evidence, self.guidance)
        return briefing.request(Phase.REVIEW, material)

    def smaller(self) -> list["ShardInput"]:
        """For a model that cannot hold it: the halves, else the shard without its context."""
        bare = replace(self, context="")
        halves = [replace(bare, shard=half) for half in self.shard.halves()]
        return halves or ([bare] if self.context else [])


@dataclass(frozen=True)
class ShardReview:
    """One juror's review of one shard. With an `error` it is no review, whatever it found."""

    juror: str
    findings: tuple[Finding, ...] = ()
    discarded: tuple[Discarded, ...] = ()
    error: str | None = None
    failure: FailureKind | None = None
    unplaced: tuple[Discarded, ...] = ()  # those that could block, and why they have no place

    def __add__(self, later: "ShardReview") -> "ShardReview":
        findings, discarded = self.findings + later.findings, self.discarded + later.discarded
        return replace(later, findings=findings, discarded=discarded)


async def review(
    hearing: Session, members: Sequence[Member], exhibits: Sequence[ShardInput]
) -> list[list[ShardReview]]:
    """For each shard, each member's reading."""
    deadline = hearing.clerk.phase_deadline()

    async def read_by_all(exhibit: ShardInput) -> list[ShardReview]:
        request = exhibit.request(hearing.briefing)
        return await asyncio.gather(*(read_by(member, exhibit, request) for member in members))

    async def read_by(member: Member, exhibit: ShardInput, request: Request) -> ShardReview:
        read = await _read(hearing, member, exhibit, request, deadline)
        hearing.record(
            Statement(
                member.name, Phase.REVIEW, 1, read.findings, error=read.error, failure=read.failure
            )
        )
        return read

    return await asyncio.gather(*map(read_by_all, exhibits))


async def _read(
    hearing: Session, member: Member, exhibit: ShardInput, request: Request, deadline: float
) -> ShardReview:
    """Ask for one review. What a juror found counts even if its answer cannot be read whole."""
    reader, shard = ReviewReader(member.name, request.material), exhibit.shard
    try:
        await hearing.clerk.ask(member, request, reader.read, deadline)
    except CallFailure as failure:
        reading = replace(_ground(hearing, reader, shard), error=str(failure), failure=failure.kind)
        # One after the other: a model that can hold nothing then fails after a few calls, not all.
        for part in exhibit.smaller() if failure.kind is FailureKind.OVERFLOW else ():
            reading += await _read(hearing, member, part, part.request(hearing.briefing), deadline)
            if reading.error:
                break
        return reading
    first = _ground(hearing, reader, shard)
    if not first.unplaced:
        return first
    with suppress(CallFailure):  # the verifier gets them all the same
        again = _request_for_places(request, first.unplaced)
        await hearing.clerk.ask(member, again, reader.read_more, deadline)
    return _ground(hearing, reader, shard, first)


def _ground(
    hearing: Session, reader: ReviewReader, shard: Shard, first: ShardReview | None = None
) -> ShardReview:
    """Place the findings. One that could block goes on even without a place.

    After the `first` reading, a newly placed finding stands in for one with the same claim.
    """
    results = [ground(finding, hearing.code) for finding in reader.findings]
    findings = [result for result in results if isinstance(result, Finding)]
    restated = [finding for finding in findings if first and finding not in first.findings]
    discarded = [Discarded(it, TOO_MANY) for it in not_in(reader.findings, reader.surplus)]
    unplaced = []
    for result in (result for result in results if isinstance(result, Discarded)):
        said = result.finding
        same = [
            f for f in restated if f.claim == said.claim and f.severity.rank <= said.severity.rank
        ]
        if same:
            restated.remove(same[0])
        elif hearing.could_block(said):
            unplaced.append(result)
        else:
            discarded.append(result)
    findings += (without_place(it.finding, hearing.code) for it in unplaced if it.finding.claim)
    discarded += (it for it in unplaced if not it.finding.claim)
    hearing.keep_diffs(findings, shard)
    return ShardReview(reader.reviewer, tuple(findings), tuple(discarded), unplaced=tuple(unplaced))


def _request_for_places(request: Request, unplaced: Sequence[Discarded]) -> Request:
    fields = ("severity", "file", "line", "quote", "claim", "evidence")
    listed = [{name: getattr(it.finding, name) for name in fields} for it in unplaced]
    answer = Answer(json.dumps({"findings": listed}, ensure_ascii=False))
    return replace(request, turns=(Turn(answer, reply=prompt("place")),))
