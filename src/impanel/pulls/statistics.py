"""Statistics on a repository's pull requests and on the jury's findings."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from impanel.forges.base import Forge
from impanel.forges.model import ItemState, PullRequest
from impanel.governance import IntentPolicy, IntentRecord, IntentStatus, attribute
from impanel.pulls.intent import intent_candidates
from impanel.pulls.markers import read_state
from impanel.pulls.state import FindingState, PullState


@dataclass(frozen=True)
class PastPull:
    pull: PullRequest
    intent: IntentRecord
    state: PullState | None = None


def past_pulls(
    forge: Forge, policy: IntentPolicy, since: datetime | None, note: Callable[[str], None]
) -> Iterator[PastPull]:
    """The pull requests opened since then, the newest first."""
    for pull in forge.pulls():
        if since and pull.created_at and datetime.fromisoformat(pull.created_at) < since:
            return
        # CI posts under another login than the reader's, and these counts decide nothing.
        states = (
            read_state(comment.body)
            for comment in forge.comments(pull)
            if comment.author != pull.author or forge.is_me(comment.author)
        )
        intent = attribute(intent_candidates(forge, pull, note), policy)
        yield PastPull(pull, intent, next(filter(None, states), None))


def tally(found: Sequence[PastPull]) -> dict[str, Any]:
    """Compute the statistics as JSON values. A ratio or a weight without data is None."""
    states = Counter(it.pull.state for it in found)
    mapped = [it for it in found if it.intent.is_mapped]
    weighed = [it for it in mapped if it.intent.weight is not None]
    attempted = sum(it.intent.weight or 0 for it in weighed)
    accepted = sum(it.intent.weight or 0 for it in weighed if it.pull.state is ItemState.ACCEPTED)
    rooted = [it for it in found if it.intent.root_url]
    accepted_roots = {it.intent.root_url for it in rooted if it.pull.state is ItemState.ACCEPTED}
    statuses = Counter(it.intent.status for it in found)
    return {
        "total": len(found),
        "accepted": states[ItemState.ACCEPTED],
        "rejected": states[ItemState.REJECTED],
        "pending": states[ItemState.OPEN],
        "attribution": {status.value: statuses[status.value] for status in IntentStatus},
        "coverage": _ratio(len(mapped), len(found)),
        "acceptance": _ratio(states[ItemState.ACCEPTED], len(found) - states[ItemState.OPEN]),
        "weighted_acceptance": _ratio(accepted, attempted),
        "accepted_weight": accepted if weighed else None,
        "attempted_weight": attempted if weighed else None,
        "unique_roots": len({it.intent.root_url for it in rooted}),
        "accepted_roots": len(accepted_roots),
        "reviewed": sum(it.state is not None for it in found),
        "jurors": _jurors([it.state for it in found if it.state]),
    }


def _jurors(states: Sequence[PullState]) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}
    empty = {"raised": 0, **{state.value: 0 for state in FindingState}, "usd": None}

    def row(juror: str) -> dict[str, Any]:
        return rows.setdefault(juror, dict(empty))

    for state in states:
        for ballot in state.review.ballots:
            row(ballot.seat.name)
        for finding in state.findings:
            for juror in () if finding.scripted else finding.case.authors:
                row(juror)["raised"] += 1
                row(juror)[finding.fate.value] += 1
        for juror, usd in state.spent_by_juror.items():
            row(juror)["usd"] = round((row(juror)["usd"] or 0) + float(usd), 6)
    return dict(sorted(rows.items()))


def _ratio(part: int, whole: int) -> float | None:
    return round(part / whole, 4) if whole else None
