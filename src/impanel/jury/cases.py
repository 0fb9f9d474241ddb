"""Making one case of each defect: from the findings, and again where jurors name duplicates."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from impanel.domain.findings import Case, Finding, Stance, Status, Vote
from impanel.jury.answers import MAX_PLACES
from impanel.jury.merging import group, words

Group = tuple[Finding, ...]


def open_cases(findings: Sequence[Finding]) -> list[Case]:
    """Merge the findings, and number the results, worst first."""

    def order(members: Group) -> tuple[int, str, int, str]:
        first = members[0]
        return first.severity.rank, first.file, first.line or 0, first.claim

    by_place = group([each for finding in findings for each in finding.at_each_place()])
    groups = sorted(_across_places(sorted(by_place, key=order), findings), key=order)
    return [Case(f"F{number}", members[0], members) for number, members in enumerate(groups, 1)]


def _across_places(groups: Sequence[Group], findings: Sequence[Finding]) -> list[Group]:
    """Join the groups that are places of one finding, or that say the same of the same code."""
    origins = {
        each: finding
        for finding in findings
        if finding.other_places
        for each in finding.at_each_place()
    }
    further = {each for finding in origins.values() for each in finding.at_each_place()[1:]}

    def links(members: Group) -> Iterator[Hashable]:
        if members[0].rule:  # what an analyser proved must not vouch for another place
            return
        yield from (origins[each] for each in members if each in origins)
        if named := words.identifiers(members[0].claim):
            yield named, frozenset(words.vector(members[0].claim))

    home = [[number] for number in range(len(groups))]
    first_with: dict[Hashable, int] = {}
    for number, members in enumerate(groups):
        for link in links(members):
            ours, theirs = home[number], home[first_with.setdefault(link, number)]
            apart = isinstance(link, Finding) or groups[theirs[0]][0].file != members[0].file
            if ours is not theirs and apart and len(ours + theirs) <= MAX_PLACES + 1:
                both = sorted(ours + theirs)
                for each in both:
                    home[each] = both

    def joined(numbers: Sequence[int]) -> Group:
        members = [finding for number in numbers for finding in groups[number]]
        if members[0].rule:
            return tuple(members)
        return tuple(sorted(members, key=lambda it: (it.severity.rank, it in further)))

    return [joined(numbers) for number, numbers in enumerate(home) if numbers[0] == number]


def join_duplicates(cases: Sequence[Case]) -> list[Case]:
    """Join two cases where the verifier, or most of the voters, call one the other.

    Once they are ruled on, both must be verified, so that no ruling passes to another claim.
    """
    kept = {case.id: case for case in cases}
    for case_id in reversed(list(kept)):
        case = kept.get(case_id)
        twin = kept.get(_called_duplicate_of(case) or "") if case else None
        if case and twin and twin is not case and _may_join(case, twin):
            graver, lesser = sorted((case, twin), key=_gravest_first)
            findings, votes = graver.findings + lesser.findings, _votes_on_both(graver, lesser)
            proofs = (it.proof for it in (graver, lesser) if it.proof)
            proof = min(proofs, key=lambda it: (it.outcome.rank, not it.in_new_code), default=None)
            kept[graver.id] = replace(graver, findings=findings, votes=votes, proof=proof)
            del kept[lesser.id]
    return list(kept.values())


def _votes_on_both(graver: Case, lesser: Case) -> tuple[Vote, ...]:
    """The votes on two cases as one, in which each juror's gravest rating of either stands."""

    def rank(vote: Vote) -> float:
        return (vote.severity or graver.severity).rank if vote.stance is Stance.AGREE else math.inf

    def counts(vote: Vote) -> bool:
        own = [it for it in graver.findings + lesser.findings if it.reviewer == vote.juror]
        if own:
            return bool(vote.severity) and all(rank(vote) < it.severity.rank for it in own)
        # A vote against one of the two says nothing against the other.
        return vote.stance is not Stance.DISAGREE or vote.juror in lesser.dissenters

    votes = {vote.juror: vote for vote in graver.votes}
    for vote in (it for it in lesser.votes if it.severity and it.stance is Stance.AGREE):
        other = replace(vote, case_id=graver.id, duplicate_of=None)
        votes[vote.juror] = min(votes.get(vote.juror, other), other, key=rank)
    return tuple(filter(counts, votes.values()))


def _gravest_first(case: Case) -> tuple[bool, int, int]:
    return not case.blocks, case.severity.rank, int(case.id[1:])


def _called_duplicate_of(case: Case) -> str | None:
    if case.ruling and case.ruling.duplicate_of:
        return case.ruling.duplicate_of
    named = Counter(v.duplicate_of for v in case.votes if v.stance is not Stance.DISAGREE)
    return next((twin for twin, votes in named.items() if 2 * votes > len(case.votes)), None)


def _may_join(one: Case, other: Case) -> bool:
    if one.from_analyser or other.from_analyser:
        return False
    return not (one.ruling or other.ruling) or one.status is other.status is Status.VERIFIED


def join_corroborated(cases: Sequence[Case]) -> list[Case]:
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
