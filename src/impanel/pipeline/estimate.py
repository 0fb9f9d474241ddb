"""What a review would ask and could cost, worked out without sending anything."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from impanel.change import Change
from impanel.domain.calls import Answer, Phase, Request, Turn
from impanel.domain.events import Observer
from impanel.journal import Run, RunRow
from impanel.jury import Member
from impanel.jury.caller import TOOL_TURNS
from impanel.pipeline.chairing import seed_and_chair
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.resolve import ResolvedConfig
from impanel.pipeline.session import sit, warner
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


async def estimate(change: Change, terms: ResolvedConfig, observe: Observer) -> list[EstimateLine]:
    """The later phases are counted as if up to eight findings were raised and disputed."""
    material = ReviewInput(change, terms)
    if not material.files:
        return []
    unrecorded = Run(RunRow.new("", "", None), warner(observe))
    no_downloads = replace(terms, options=replace(terms.options, confirm=lambda question: False))
    async with sit(no_downloads, unrecorded, observe, material.tools()) as sitting:
        exhibits = material.exhibits(await material.surroundings(), ())
        reviews = [exhibit.request(material.briefing) for exhibit in exhibits]
        return [
            _line(member, requests, terms.config.retries)
            for member, requests in _plan(sitting.members, reviews, material, terms)
        ]


def _plan(
    members: Sequence[Member], reviews: list[Request], material: ReviewInput, terms: ResolvedConfig
) -> Iterator[tuple[Member, list[Request]]]:
    config = terms.config
    _, chair = seed_and_chair(terms, material)
    for member in members:
        if member.name not in terms.benched:
            yield member, reviews
        later = {
            Phase.DEBATE: config.last_round - 1 if len(members) > 1 else 0,
            Phase.VERIFY: int(config.verify),
            Phase.VERDICT: int(member.name == chair),
        }
        for phase, calls in later.items():
            if calls:
                yield member, [material.briefing.request(phase, "." * _FINDINGS_BYTES)] * calls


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
    """Unknown if any amount is."""
    return None if None in amounts else sum(filter(None, amounts), Decimal(0))
