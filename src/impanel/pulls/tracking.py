"""Following findings from one review of a pull request to the next. All of it is pure."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from impanel.domain.diff import CoverageStatus
from impanel.domain.findings import Case, Finding
from impanel.domain.review import Review, Statement
from impanel.jury.merging.words import overlap
from impanel.jury.verdict import is_conclusive, is_scripted
from impanel.pulls.anchors import Location, PullCode
from impanel.pulls.state import FindingState, PullState, TrackedFinding

_NEAR = 3


def track(
    earlier: PullState, review: Review, code: PullCode, *, whole: bool, cleared: Collection[str]
) -> tuple[PullState, Review]:
    """The state with its findings updated, and the review with each under its lasting id.

    `whole` is false after an incremental review. `cleared` names the earlier findings that a
    verifier has found mended by a change elsewhere.
    """
    live, places = _located(earlier, code)
    ids = _match(review.findings, live, places)
    issued = earlier.issued
    for case in sorted(review.cases, key=lambda case: not case.published):
        if case.id not in ids:
            issued += 1
            ids[case.id] = f"F{issued}"
    review = _renumbered(review, ids)

    findings = {it.case.id: it for it in earlier.findings}
    for id, finding in live.items():
        findings[id] = _moved(finding, places[id], code)
        mended = id in cleared or _is_fixed(finding, places[id], review, whole)
        if finding.fate is FindingState.OPEN and mended and id not in ids.values():
            findings[id] = replace(
                finding, fate=FindingState.FIXED, commit=review.subject.head_commit or ""
            )
    for case in review.findings:
        scripted = is_scripted(review) and not case.from_analyser
        before = findings.get(case.id, TrackedFinding(case, scripted=scripted))
        # Neither a script nor a milder second opinion of the same code lifts a block.
        milder = before.blocks and not case.blocks and places[case.id].exists
        if before.scripted or not (scripted or (milder and case.id not in cleared)):
            anchor = code.anchor(case.representative)
            findings[case.id] = replace(before, case=case, anchor=anchor, scripted=scripted)
    return replace(earlier, findings=tuple(findings.values()), issued=issued), review


def in_doubt(earlier: PullState, review: Review, code: PullCode) -> list[Case]:
    """Blocking findings that nobody upheld, whose lines stand while other code has changed.

    A guard above the line, or in its caller, may have mended one, but only a verifier can tell.
    """
    live, places = _located(earlier, code)
    ids = _match(review.findings, live, places)
    upheld = {ids.get(case.id) for case in review.findings if case.blocks}
    return [
        _moved(finding, places[id], code).case
        for id, finding in live.items()
        if finding.blocks and places[id].exists and id not in upheld
        if finding.anchor.tree != code.tree and not (finding.case.from_analyser or finding.scripted)
    ]


def _located(
    state: PullState, code: PullCode
) -> tuple[dict[str, TrackedFinding], dict[str, Location]]:
    live = {
        it.case.id: _remaining(it, code)
        for it in state.findings
        if it.fate is not FindingState.FIXED
    }
    return live, {id: code.find(it.case.representative, it.anchor) for id, it in live.items()}


def _remaining(finding: TrackedFinding, code: PullCode) -> TrackedFinding:
    """A merged finding whose first place was rewritten, moved to another place that was not."""
    case, first = finding.case, finding.case.representative
    others = [it for it in case.other_claims if it.place != first.place]
    if not (finding.blocks and others) or code.find(first, finding.anchor).exists:
        return finding
    left = [replace(it, severity=case.severity) for other in others if (it := code.quoted(other))]
    if not left:
        return finding
    case = replace(
        case, representative=left[0], findings=tuple(left), excerpt=None, replacement=None
    )
    anchor = replace(code.anchor(left[0]), tree=finding.anchor.tree)
    return replace(finding, case=case, anchor=anchor)


def _match(
    cases: Sequence[Case], live: Mapping[str, TrackedFinding], places: Mapping[str, Location]
) -> dict[str, str]:
    """Map new cases' ids to earlier ones', one to one, the surest pairs first."""
    by_file: dict[str, list[str]] = {}
    for id, place in places.items():
        by_file.setdefault(place.file, []).append(id)
    pairs = [
        (score, case.id, id)
        for case in cases
        for new in {it.place: it for it in (*case.findings, case.representative)}.values()
        for id in by_file.get(new.file, ())
        if (score := _likeness(case, new, live[id], places[id])) is not None
    ]
    ids: dict[str, str] = {}
    taken = set()
    for _, new, old in sorted(pairs, key=lambda pair: -pair[0]):
        if new not in ids and old not in taken:
            ids[new] = old
            taken.add(old)
    return ids


def _likeness(case: Case, new: Finding, earlier: TrackedFinding, place: Location) -> float | None:
    """How like an earlier finding a case is at one of its places; None if it is another defect."""
    old = earlier.case.representative
    distance = abs((new.line or 0) - (place.line or 0))
    words = overlap(new.claim, old.claim)
    same_code = bool(case.fingerprint) and case.fingerprint == earlier.case.fingerprint
    same_code = same_code or (place.exists and distance == 0 and new.line is not None)
    # The same line of code can stand twice in a file, with a defect of its own each time.
    if distance > _NEAR and (place.exists or not same_code):
        return None
    # Whoever dismissed a small finding has not seen a graver defect on the same line.
    graver = earlier.fate is FindingState.DISMISSED and case.blocks and not earlier.case.blocks
    if words < 0.5 and (graver or not same_code or new is not case.representative):
        return None
    return same_code + words - min(distance, 100) / 10


def _is_fixed(finding: TrackedFinding, place: Location, review: Review, whole: bool) -> bool:
    """Whether a finding that nobody repeats is fixed. Of unchanged code, only an analyser knows."""
    if finding.scripted:
        return is_conclusive(review)
    unread = {it.path for it in review.coverage if it.status is not CoverageStatus.REVIEWED}
    if not review.outcome.complete or place.file in unread:
        return False
    ran = {ballot.seat.name for ballot in review.ballots if ballot.verdict}
    if finding.case.from_analyser:
        authors = {member.reviewer for member in finding.case.findings if member.rule}
        return not place.exists or (whole and authors <= ran)
    return not place.exists and is_conclusive(review)


def _moved(finding: TrackedFinding, place: Location, code: PullCode) -> TrackedFinding:
    """The same finding at its new lines. Its excerpt and fix hold only while the file does."""
    case, old = finding.case, finding.case.representative
    if place.exists and code.blob(place.file) == finding.anchor.blob and place.file == old.file:
        return finding
    case = replace(case, excerpt=None, replacement=None)
    if not place.exists:
        return replace(finding, case=case)
    shift = place.line - old.line if place.line and old.line else 0

    def shifted(it: Finding) -> Finding:
        if it.file not in ("", old.file):
            return it
        line, end = (n and max(1, n + shift) for n in (it.line, it.end_line))
        return replace(it, file=place.file, line=line, end_line=end)

    case = replace(case, representative=shifted(old), findings=tuple(map(shifted, case.findings)))
    return replace(finding, case=case, anchor=replace(finding.anchor, blob=code.blob(place.file)))


def _renumbered(review: Review, ids: Mapping[str, str]) -> Review:
    def in_text(text: str) -> str:
        return re.sub(r"\bF\d+\b", lambda found: ids.get(found[0], found[0]), text)

    def in_case(case: Case) -> Case:
        id = ids[case.id]
        votes = tuple(replace(vote, case_id=id) for vote in case.votes)
        return replace(
            case, id=id, votes=votes, ruling=case.ruling and replace(case.ruling, case_id=id)
        )

    def in_statement(said: Statement) -> Statement:
        return replace(
            said,
            votes=tuple(replace(it, case_id=in_text(it.case_id)) for it in said.votes),
            rulings=tuple(replace(it, case_id=in_text(it.case_id)) for it in said.rulings),
            summary=in_text(said.summary),
        )

    return replace(
        review,
        cases=tuple(map(in_case, review.cases)),
        summary=in_text(review.summary),
        transcript=tuple(map(in_statement, review.transcript)),
        outcome=replace(
            review.outcome,
            reasons=tuple(map(in_text, review.outcome.reasons)),
            blocks=tuple(map(in_text, review.outcome.blocks)),
        ),
    )
