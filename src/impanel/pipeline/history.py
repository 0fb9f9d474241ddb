"""Reviews that the journal holds."""

from dataclasses import replace
from pathlib import Path

from impanel.domain.errors import InputError
from impanel.domain.review import Review, SeatKind, Verdict
from impanel.git import Repository
from impanel.journal import Journal
from impanel.jury.verdict import decide, tally
from impanel.pipeline.review import REVIEW

# A change's ballots and an issue's never meet, so one order serves both.
_STRICTEST_FIRST = (
    *(Verdict.REQUEST_CHANGES, Verdict.COMMENT, Verdict.APPROVE),
    *(Verdict.NEEDS_INFO, Verdict.UNCLEAR, Verdict.READY),
)


def stored_review(journal: Journal, run: str | None, folder: Path) -> Review:
    """The review of `run`, or else the latest of the repository around `folder`."""
    if run:
        row = journal.find(run)
        if row.is_fix:
            raise InputError(f"run {row.id} is a fix; `impanel runs show {row.id}` shows it")
        if (review := journal.get(row.id, REVIEW, Review)) is None:
            raise InputError(f"run {row.id} has no report; `impanel --resume {row.id}` finishes it")
        return review
    repository = Repository.containing(folder)
    for row in journal.runs(root=str(repository.root) if repository else None):
        if review := journal.get(row.id, REVIEW, Review):
            return review
    raise InputError("no review has been run here yet; `impanel review` runs one")


def decided_by(review: Review, decision: str) -> Review:
    """The same review with its verdict by vote. The gate's result stays as it was."""
    if decision == review.conduct.decision:
        return review
    if decision == "chair":
        raise InputError("that run was decided by vote, so it holds no verdict of the chair's")
    review = replace(review, conduct=replace(review.conduct, decision=decision))
    votes = [each.verdict for each in review.ballots if each.verdict and each.seat in review.models]
    if not (votes and review.outcome.complete):
        return review
    voted = tally(votes, _STRICTEST_FIRST)
    if voted is Verdict.APPROVE and any(s.kind is SeatKind.SCRIPTED for s in review.models):
        voted = Verdict.COMMENT
    verdict = decide(voted, review.cases, (), ci=False).verdict
    return replace(review, outcome=replace(review.outcome, verdict=verdict))
