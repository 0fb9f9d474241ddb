"""Each finding is checked against the code, by another juror than its author where there is one."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from impanel.domain.findings import Case, Ruling, Status
from impanel.domain.phases import Phase
from impanel.domain.review import Statement
from impanel.jury.answers import (
    TEXT,
    Unreadable,
    id_of,
    items,
    list_of,
    one_of,
    record,
    text_of,
    word_of,
)
from impanel.jury.citing import described
from impanel.jury.member import Member
from impanel.jury.requests import joined, section
from impanel.jury.session import Session
from impanel.jury.verdict import at_stake

RULINGS = (Status.VERIFIED, Status.UNSUPPORTED, Status.NEEDS_HUMAN_DECISION)
_SCHEMA = record(verdicts=list_of(id=TEXT, status=one_of(RULINGS), reasoning=TEXT))


async def verify(
    session: Session,
    sound: Sequence[Member],
    failed: Sequence[Member],
    cases: Sequence[Case],
    beside: str = "",
) -> list[Case]:
    """Get a ruling on each case. A verifier that fails is replaced, while anyone is left.

    Those who `failed` their review are the last resort, and only for what could block.
    `beside` is shown with the cited code.
    """
    deadline = session.caller.phase_deadline()
    waiting = {case.id: _verifiers(session, case, sound, failed) for case in cases}
    rulings: dict[str, Ruling] = {}
    while True:
        assigned = defaultdict(list)
        for case in cases:
            if case.id not in rulings and waiting[case.id]:
                assigned[waiting[case.id].pop(0)].append(case)
        calls = [
            (who, batch) for who, own in assigned.items() for batch in session.cited.batches(own)
        ]
        if not calls:
            return [replace(case, ruling=rulings.get(case.id)) for case in cases]
        asked = (_ask(session, *call, beside, deadline) for call in calls)
        statements = await asyncio.gather(*asked)
        for (member, batch), statement in zip(calls, statements, strict=True):
            rulings |= {ruling.case_id: ruling for ruling in statement.rulings}
            # It ruled on at least one, so asking it again about those it skipped must end.
            for case in batch if statement.rulings else ():
                waiting[case.id].append(member)


def _verifiers(
    session: Session, case: Case, sound: Sequence[Member], failed: Sequence[Member]
) -> list[Member]:
    if case.certain:
        return []
    others_first = sorted(sound, key=lambda member: member.name in case.authors)
    return [*others_first, *(failed if at_stake(case, session.config) else ())]


async def _ask(
    session: Session, member: Member, batch: Sequence[Case], beside: str, deadline: float
) -> Statement:
    ids = [case.id for case in batch]
    findings = (described(session.cited.as_shown(case)) for case in batch)
    material = joined(
        session.cited.text_for(batch),
        beside,
        section("The findings:", "FINDINGS", "\n\n".join(findings)),
    )

    def read(text: str) -> Statement:
        rulings = read_rulings(text, member.name, ids)
        return Statement(member.name, Phase.VERIFY, rulings=tuple(rulings))

    request = session.prompts.request(Phase.VERIFY, material, _SCHEMA, ids)
    return await session.ask(member, request, read, deadline)


def read_rulings(text: str, verifier: str, ids: Collection[str]) -> list[Ruling]:
    """Read the rulings on `ids`. Two that disagree on one finding leave it to a person."""
    rulings: dict[str, Ruling] = {}
    for item in items(text, "verdicts", "status"):
        case_id, status = id_of(item), word_of(item, "status", RULINGS)
        if case_id and case_id in ids and status:
            if case_id in rulings and rulings[case_id].status is not status:
                status = Status.NEEDS_HUMAN_DECISION
            rulings[case_id] = Ruling(case_id, verifier, status, text_of(item, "reasoning"))
    if not rulings:
        raise Unreadable(f"it has no verdict on {', '.join(ids)}")
    return list(rulings.values())
