"""What became of a repository's pull requests, and of the jury's findings on them."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Any

from impanel.forges.base import Forge
from impanel.forges.model import ItemState, PullRequest
from impanel.pulls.intent import intent_candidates
from impanel.pulls.markers import read_state
from impanel.pulls.state import FindingState, PullState

if TYPE_CHECKING:
    from impanel.governance import IntentPolicy, IntentRecord


@dataclass(frozen=True)
class PastPull:
    pull: PullRequest
    intent: "IntentRecord"
    state: PullState | None = None


def attempts(
    forge: Forge, policy: "IntentPolicy", since: datetime | None, note: Callable[[str], None]
) -> Iterator[PastPull]:
    """The pull requests opened since then, the newest first."""
    from impanel.governance import attribute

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
    """As JSON values. A ratio of nothing is None, and so is a weight that nobody gave."""
    from impanel.governance import IntentStatus

    states = Counter(it.pull.state for it in found)
    mapped = [it for it in found if it.intent.is_mapped]
    weighed = [it for it in mapped if it.intent.weight is not None]
    attempted = sum(it.intent.weight or 0 for it in weighed)
    accepted = sum(it.intent.weight or 0 for it in weighed if it.pull.state is ItemState.ACCEPTED)
    roots: dict[str, list[PastPull]] = {}
    for it in found:
        if it.intent.root_url:
            roots.setdefault(it.intent.root_url, []).append(it)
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
        "unique_roots": len(roots),
        "accepted_roots": sum(
            any(it.pull.state is ItemState.ACCEPTED for it in tries) for tries in roots.values()
        ),
        "reviewed": sum(it.state is not None for it in found),
        "jurors": _jurors([it.state for it in found if it.state]),
    }


def _jurors(states: Sequence[PullState]) -> dict[str, dict[str, Any]]:
    rows: dict[str, dict[str, Any]] = {}

    def row(juror: str) -> dict[str, Any]:
        return rows.setdefault(
            juror, {"raised": 0, **{fate.value: 0 for fate in FindingState}, "usd": None}
        )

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
