"""The debate: jurors vote on the findings that not everyone raised."""

import asyncio
import math
import random
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from string import ascii_uppercase

from impanel.domain.findings import Case, Severity, Stance, Vote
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
    severity_of,
    text_of,
    word_of,
)
from impanel.jury.cases import join_duplicates
from impanel.jury.citing import described, files_of, headline
from impanel.jury.member import Member
from impanel.jury.merging.words import identifiers
from impanel.jury.requests import joined, section
from impanel.jury.session import Session
from impanel.jury.spans import span

FIRST_ROUND = 2  # the review is the first
_MOST_OTHERS = 16
VOTES = list_of(
    id=TEXT, stance=one_of(Stance), reason=TEXT, severity=one_of(Severity), duplicate_of=TEXT
)


async def debate(
    session: Session, members: Sequence[Member], cases: Sequence[Case]
) -> tuple[list[Case], int, str]:
    """Hold the debate. Returns the cases with their votes, the rounds held and why they ended."""
    config, names = session.config, {member.name for member in members}
    for round in range(FIRST_ROUND, config.last_round + 1):
        open_cases = [
            case
            for case in cases
            if voters(case, names)
            and not (config.early_stop and round > FIRST_ROUND and _settled(case))
        ]
        if not open_cases or session.caller.stopped:
            return list(cases), round - 1, session.caller.stopped or "nothing was disputed"
        deadline = session.caller.phase_deadline()
        with span("debate", {"impanel.round": round}):
            statements = await asyncio.gather(
                *(
                    _ask(session, member, batch, cases, round, deadline)
                    for member in members
                    for batch in session.cited.batches(_put_to(member.name, open_cases, round))
                )
            )
        cases = join_duplicates(with_votes(cases, (v for s in statements for v in s.votes)))
    return list(cases), config.last_round, "the last round was held"


def voters(case: Case, names: Collection[str]) -> set[str]:
    """Who votes on a case in the first round: those who did not raise it."""
    return set() if case.from_analyser else set(names) - set(case.authors)


def _settled(case: Case) -> bool:
    return not case.dissenters or not case.reviewers


def _put_to(juror: str, cases: Sequence[Case], round: int) -> list[Case]:
    """The cases on which a juror votes: its own only once the others have spoken."""
    return [case for case in cases if round > FIRST_ROUND or juror not in case.authors]


async def _ask(
    session: Session,
    member: Member,
    batch: Sequence[Case],
    cases: Sequence[Case],
    round: int,
    deadline: float,
) -> Statement:
    ids = [case.id for case in batch]
    draw = random.Random(f"{session.seed} {member.name}")
    names = _names(cases, member.name, draw if session.config.anonymize_debate else None)
    shown = draw.sample(batch, len(batch))  # so that no juror's findings always come first
    material = joined(
        session.cited.text_for(batch),
        section("The findings:", "FINDINGS", "\n\n".join(described(c, names) for c in shown)),
        possible_duplicates(batch, cases),
    )

    def read(text: str) -> Statement:
        votes = read_votes(text, member.name, ids)
        return Statement(member.name, Phase.DEBATE, round, votes=tuple(votes))

    request = session.prompts.request(
        Phase.DEBATE, material, record(votes=VOTES), ids, files_of(batch)
    )
    return await session.ask(member, request, read, deadline, round)


def possible_duplicates(batch: Sequence[Case], cases: Sequence[Case]) -> str:
    """The other cases nearest to a batch: in its files, then by the names of code that they share.

    Listing them all would make the cost quadratic.
    """
    ids = {case.id for case in batch}
    places = [place for case in batch for place in case.places]
    named = identifiers(" ".join(case.representative.claim for case in batch))

    def distance(case: Case) -> tuple[float, int]:
        it = case.representative
        gaps = (abs((at.line or 0) - (it.line or 0)) for at in places if at.file == it.file)
        return min(gaps, default=math.inf), -sum(name in it.claim for name in named)

    others = sorted((case for case in cases if case.id not in ids), key=distance)[:_MOST_OTHERS]
    return section("Other findings:", "OTHERS", "\n".join(map(headline, others)))


def _names(cases: Sequence[Case], debater: str, draw: random.Random | None) -> dict[str, str]:
    """What the debater calls its peers: with `draw`, letters in an order of its own."""
    speakers = {name for c in cases for name in (*c.authors, *(vote.juror for vote in c.votes))}
    peers = sorted(speakers - {debater})
    if draw is None:
        return {peer: peer for peer in peers} | {debater: "You"}
    letters = (ascii_uppercase[n % 26] * (n // 26 + 1) for n in range(len(peers)))
    shuffled = draw.sample(peers, len(peers))
    return {p: f"Reviewer {x}" for p, x in zip(shuffled, letters, strict=True)} | {debater: "You"}


def with_votes(cases: Sequence[Case], votes: Iterable[Vote]) -> list[Case]:
    """Add votes to the cases. A juror's new vote replaces its earlier one."""
    latest = {case.id: {vote.juror: vote for vote in case.votes} for case in cases}
    for vote in votes:
        latest[vote.case_id][vote.juror] = vote
    return [replace(case, votes=tuple(latest[case.id].values())) for case in cases]


def read_votes(text: str, juror: str, ids: Collection[str]) -> list[Vote]:
    votes = {}
    for item in items(text, "votes", "stance"):
        case_id, stance = id_of(item), word_of(item, "stance", Stance)
        if case_id and case_id in ids and stance:
            reason, twin = text_of(item, "reason"), id_of(item, "duplicate_of")
            votes[case_id] = Vote(case_id, juror, stance, reason, twin, severity_of(item))
    if not votes:
        raise Unreadable(f"it has no vote on {', '.join(ids)}")
    return list(votes.values())
