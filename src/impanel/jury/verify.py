"""Each finding is checked against the code, by another juror than its author where there is one."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from impanel.domain.calls import Phase
from impanel.domain.findings import Case, Ruling
from impanel.domain.review import Statement
from impanel.jury.answers import read_rulings
from impanel.jury.member import Member
from impanel.jury.requests import described, joined, section
from impanel.jury.session import Session
from impanel.jury.verdict import at_stake


async def verify(
    hearing: Session,
    sound: Sequence[Member],
    failed: Sequence[Member],
    cases: Sequence[Case],
    beside: str = "",
) -> list[Case]:
    """The cases with their rulings. A verifier that fails is replaced, while anyone is left.

    Those who `failed` their review are the last resort, and only for what could block.
    `beside` is shown with the cited code.
    """
    deadline = hearing.clerk.phase_deadline()
    waiting = {case.id: _verifiers(hearing, case, sound, failed) for case in cases}
    rulings: dict[str, Ruling] = {}
    while True:
        assigned = defaultdict(list)
        for case in cases:
            if case.id not in rulings and waiting[case.id]:
                assigned[waiting[case.id].pop(0)].append(case)
        calls = [(who, batch) for who, own in assigned.items() for batch in hearing.batches(own)]
        if not calls:
            return [replace(case, ruling=rulings.get(case.id)) for case in cases]
        asked = (_ask(hearing, *call, beside, deadline) for call in calls)
        statements = await asyncio.gather(*asked)
        for (member, batch), statement in zip(calls, statements, strict=True):
            rulings |= {ruling.case_id: ruling for ruling in statement.rulings}
            # It ruled on at least one, so asking it again about those it skipped must end.
            for case in batch if statement.rulings else ():
                waiting[case.id].append(member)


def _verifiers(
    hearing: Session, case: Case, sound: Sequence[Member], failed: Sequence[Member]
) -> list[Member]:
    if case.certain:
        return []
    others_first = sorted(sound, key=lambda member: member.name in case.authors)
    return [*others_first, *(failed if at_stake(case, hearing.config) else ())]


async def _ask(
    hearing: Session, member: Member, batch: Sequence[Case], beside: str, deadline: float
) -> Statement:
    ids = [case.id for case in batch]
    findings = (described(hearing.as_shown(case)) for case in batch)
    material = joined(
        hearing.code_for(batch),
        beside,
        section("The findings:", "FINDINGS", "\n\n".join(findings)),
    )

    def read(text: str) -> Statement:
        rulings = read_rulings(text, member.name, ids)
        return Statement(member.name, Phase.VERIFY, rulings=tuple(rulings))

    request = hearing.briefing.request(Phase.VERIFY, material, ids)
    return await hearing.hear(member, request, read, deadline)
