"""Who chairs, and the chair's closing words."""

import random
from collections.abc import Collection, Sequence

from impanel.config import ROTATE, JuryConfig
from impanel.domain.calls import CallFailure, Phase
from impanel.domain.findings import Case
from impanel.domain.review import Statement, Verdict
from impanel.jury.answers import read_verdict
from impanel.jury.member import Member
from impanel.jury.requests import headline, section
from impanel.jury.session import Session

_MOST_FINDINGS = 40


def choose_chair(
    config: JuryConfig, usable: Sequence[str], reviewers: Collection[str], seed: int
) -> str | None:
    if not usable:
        return None
    if config.chair == ROTATE:
        return random.Random(seed).choice(usable)
    if config.chair in usable:
        return config.chair
    apart = [name for name in usable if name not in reviewers]
    return apart[0] if config.prefer_non_reviewer_chair and apart else usable[0]


async def sum_up(
    hearing: Session, chair: Member, standing: Sequence[Case]
) -> tuple[Verdict, str] | None:
    """The chair's verdict and summary; None if it fails."""
    worst_first = sorted(standing, key=lambda case: not case.blocks)[:_MOST_FINDINGS]
    findings = "\n\n".join(map(_settled, worst_first))
    request = hearing.briefing.request(
        Phase.VERDICT, section("The findings:", "FINDINGS", findings)
    )
    try:
        deadline = hearing.clerk.phase_deadline()
        verdict, summary = await hearing.clerk.ask(chair, request, read_verdict, deadline)
    except CallFailure as failure:
        hearing.record(
            Statement(chair.name, Phase.VERDICT, error=str(failure), failure=failure.kind)
        )
        return None
    hearing.record(Statement(chair.name, Phase.VERDICT, summary=summary))
    return verdict, summary


def _settled(case: Case) -> str:
    blocking = ", blocking" if case.blocks else ""
    reasoning = case.ruling.reasoning if case.ruling else case.representative.evidence
    return f"{headline(case)}\n{case.status}{blocking}; {case.agreement} agree. {reasoning}"
