"""The phases in their order, from the shards to the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from impanel.domain.calls import FailureKind, Phase
from impanel.domain.findings import Case, Discarded, Finding, Severity, Status
from impanel.domain.review import Ballot, Verdict
from impanel.jury import debate, review, verify
from impanel.jury.chair import choose_chair, sum_up
from impanel.jury.member import Member
from impanel.jury.merging import group
from impanel.jury.quorum import missing_quorum, panel_shortfalls
from impanel.jury.review import ShardInput, ShardReview
from impanel.jury.session import Session
from impanel.jury.spans import span
from impanel.jury.verdict import at_stake, demote_if_local, judge, own_verdict, tally


@dataclass(frozen=True)
class Deliberation:
    cases: tuple[Case, ...]
    verdict: Verdict  # the chair's or the vote's; the gate has the last word
    summary: str = ""
    ballots: tuple[Ballot, ...] = ()
    discarded: tuple[Discarded, ...] = ()
    unreviewed: tuple[str | None, ...] = ()  # for each shard, why it has no quorum
    shortfalls: tuple[str, ...] = ()  # why the review is incomplete
    chair: str | None = None
    rounds: int = 1
    stop_reason: str = ""  # why the debate ended
    escalated: bool = False  # the benched members joined


def open_cases(findings: Sequence[Finding]) -> list[Case]:
    """Merge the findings, and number the results, worst first."""

    def order(members: tuple[Finding, ...]) -> tuple[int, str, int, str]:
        first = members[0]
        return first.severity.rank, first.file, first.line or 0, first.claim

    groups = sorted(group(findings), key=order)
    return [Case(f"F{number}", members[0], members) for number, members in enumerate(groups, 1)]


def corroborated(cases: Sequence[Case]) -> list[Case]:
    """Fold an analyser's finding into a model's graver one of the same defect, if that stood.

    They are kept apart until now, so that the model's claim is verified on its own.
    """
    kept = {case.id: case for case in cases}
    for lesser in (it for it in cases if it.from_analyser and it.published and not it.blocks):
        claim = replace(lesser.representative, rule="")
        for graver in kept.values():
            if _upholds(graver, claim):
                kept[graver.id] = replace(graver, findings=graver.findings + lesser.findings)
                del kept[lesser.id]
                break
    return list(kept.values())


def _upholds(case: Case, claim: Finding) -> bool:
    return (
        case.status is Status.VERIFIED
        and not case.from_analyser
        and case.representative.file == claim.file
        and case.severity.rank < claim.severity.rank
        and len(group([case.representative, claim])) == 1
    )


async def deliberate(
    hearing: Session,
    reviewers: Sequence[Member],
    benched: Sequence[Member],
    exhibits: Sequence[ShardInput],
    analysed: Sequence[Finding],
) -> Deliberation:
    """`benched` members do not review, and join only once a grave finding is raised."""
    config = hearing.config
    with span("review"):
        shards = await review.review(hearing, reviewers, exhibits)
    readings = [reading for shard in shards for reading in shard]
    errors = {reading.juror: reading for reading in readings if reading.error}
    for exhibit in exhibits:
        hearing.keep_diffs((finding for finding in analysed if finding.heuristic), exhibit.shard)
    cases = open_cases([*analysed, *(f for reading in readings for f in reading.findings)])

    grave = any(case.severity.rank <= Severity.MAJOR.rank for case in cases)
    panel = [member for member in reviewers if member.name not in errors]
    sound = {member.name: member for member in (*panel, *(benched if grave else ()))}
    chair = choose_chair(config, list(sound), [member.name for member in reviewers], hearing.seed)
    cases, rounds, stop_reason = await debate.debate(hearing, list(sound.values()), cases)
    if config.demote_local_only:
        local = [agent.name for agent in config.agents if agent.company == "local"]
        cases = [demote_if_local(case, local) for case in cases]
    if config.verify and cases:
        chair_first = sorted(sound.values(), key=lambda member: member.name != chair)
        # One whose answers cannot be read is no last resort: it would confirm what was guessed.
        kinds = {name: reading.failure for name, reading in errors.items()}
        failed = [m for m in reviewers if kinds.get(m.name) not in (None, FailureKind.NO_REVIEW)]
        with span("verify"):
            cases = await verify.verify(hearing, chair_first, failed, cases)
    cases = corroborated([judge(case, config, [each.name for each in panel]) for case in cases])

    ballots = tuple(
        Ballot(member.juror.seat, None, errors[member.name].error, errors[member.name].failure)
        if member.name in errors
        else Ballot(member.juror.seat, own_verdict(member.name, cases))
        for member in reviewers
    )
    result = Deliberation(
        cases=tuple(sorted(cases, key=lambda case: case.severity.rank)),
        verdict=tally(ballot.verdict for ballot in ballots if ballot.verdict),
        ballots=ballots,
        discarded=tuple(each for reading in readings for each in reading.discarded),
        unreviewed=tuple(missing_quorum(shard, config) for shard in shards),
        shortfalls=tuple(dict.fromkeys(_shortfalls(hearing, shards, cases))),
        chair=chair,
        rounds=rounds,
        stop_reason=stop_reason,
        escalated=grave and bool(benched),
    )
    standing = [case for case in result.cases if case.published]
    if chair is None or not standing or result.shortfalls:
        return result
    with span("verdict"):
        verdict, summary = await sum_up(hearing, sound[chair], standing) or (result.verdict, "")
    return replace(
        result,
        verdict=verdict if config.decision == "chair" else result.verdict,
        summary=summary,
        shortfalls=(hearing.clerk.stopped,) if hearing.clerk.stopped else (),
    )


def _shortfalls(
    hearing: Session, shards: Sequence[Sequence[ShardReview]], cases: Sequence[Case]
) -> Iterator[str]:
    config = hearing.config
    for readings in shards:
        yield from panel_shortfalls(readings, config)
        yield from (
            f"A {it.finding.severity} finding of {reading.juror} was never ruled on: {it.reason}"
            for reading in readings
            for it in reading.discarded
            if hearing.could_block(it.finding)
        )
    unverified = [c.id for c in cases if c.status is Status.UNVERIFIED and at_stake(c, config)]
    if config.verify and unverified:
        yield f"{', '.join(unverified)} could not be verified"
        failures = (s for s in hearing.statements if s.phase is Phase.VERIFY and s.error)
        yield from sorted(f"{each.juror} failed to verify: {each.error}" for each in failures)
    if hearing.clerk.stopped:
        yield hearing.clerk.stopped
