"""What a review would ask and could cost, worked out without sending anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from impanel.change import Change
from impanel.domain.calls import Answer, Request, Turn
from impanel.domain.events import Observer, warner
from impanel.domain.phases import PHASES, Phase
from impanel.journal import Run, RunRow
from impanel.jury import review
from impanel.jury.caller import TOOL_TURNS
from impanel.jury.member import Member
from impanel.jury.session import Session
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.resolve import ResolvedConfig
from impanel.pipeline.session import open_session
from impanel.tools.toolbox import MAX_RESULT_CHARS

_FINDINGS_BYTES = 32_000  # eight findings, with the code that they cite


@dataclass(frozen=True)
class EstimateLine:
    """One juror's calls in one phase. An amount is None where no price is known."""

    juror: str
    phase: Phase
    calls: int
    usd: Decimal | None  # each call once, with the longest answer allowed
    worst_usd: Decimal | None  # also every retry, repeat and tool turn


async def estimate(
    change: Change, resolved: ResolvedConfig, observe: Observer
) -> list[EstimateLine]:
    """List a review's calls and their cost, as if eight findings were raised and disputed."""
    inputs = ReviewInput(change, resolved)
    if not inputs.files:
        return []
    unrecorded = Run(RunRow.new("", "", None), warner(observe))
    no_downloads = replace(resolved, options=replace(resolved.options, confirm=lambda _: False))
    async with open_session(unrecorded, no_downloads, observe, inputs) as session:
        shard_inputs = inputs.shard_inputs(await inputs.contexts(), ())
        reviews = [each.request(session.prompts) for each in shard_inputs]
        lines = []
        for member in session.members:
            first = [] if member.name in resolved.benched else [reviews]
            for requests in (*first, *_later_requests(session, member)):
                lines.append(_line(member, requests, resolved.config.retries))
    return lines


def _later_requests(session: Session, member: Member) -> Iterator[list[Request]]:
    """A member's requests in each phase after the review, whose schema is the longest."""
    config = session.config
    rounds = config.last_round if len(session.members) > 1 else 1
    for phase, facts in PHASES.items():
        is_asked = phase is not Phase.REVIEW and (
            member.name == config.chair or not facts.chair_only
        )
        if is_asked and (times := facts.times(rounds, config.verify)):
            yield [session.prompts.request(phase, "." * _FINDINGS_BYTES, review.SCHEMA)] * times


def _line(member: Member, requests: Sequence[Request], retries: int) -> EstimateLine:
    tools = member.toolbox.specs
    turn = Turn(Answer(""), ("." * MAX_RESULT_CHARS,))
    first = [replace(request, tools=tools) for request in requests]
    further = [
        replace(request, turns=(turn,) * turns)
        for request in first
        for turns in range(1, 2 + (TOOL_TURNS + 1 if tools else 0))
    ]
    usd, more = _cost(member, first), _cost(member, further)
    worst = None if usd is None or more is None else (usd + more) * (1 + retries)
    return EstimateLine(member.name, requests[0].phase, len(requests), usd, worst)


def _cost(member: Member, requests: Sequence[Request]) -> Decimal | None:
    return total([member.juror.worst_case(request) for request in requests])


def total(amounts: Sequence[Decimal | None]) -> Decimal | None:
    """The sum, or None if any amount is unknown."""
    return None if None in amounts else sum(filter(None, amounts), Decimal(0))
