"""The cost and time of a review's calls, added up for reports."""

from collections.abc import Iterable
from typing import Any

from impanel.domain.calls import CallRecord, Usage
from impanel.domain.phases import Phase
from impanel.domain.review import Review, SeatKind


def unpriced(review: Review) -> list[str]:
    """The models with no known price, whose answers the total in dollars leaves out."""
    models = {seat.name for seat in review.models if seat.kind is SeatKind.MODEL}
    answered = (call for call in review.calls if not call.reused and not call.error)
    return sorted({call.juror for call in answered if call.usage.usd is None} & models)


def seconds(review: Review, value: float) -> float:
    """A rounded duration. It is 0 for a scripted panel, so that one seed gives one report."""
    kinds = {seat.kind for seat in review.models}
    return 0.0 if kinds == {SeatKind.SCRIPTED} else round(float(value), 3)


def seconds_of(review: Review, juror: str) -> float:
    return seconds(review, sum(call.seconds for call in review.calls if call.juror == juror))


def cost(review: Review) -> dict[str, Any]:
    """The JSON report's `cost`. `usd` is null only where models answered and none has a price."""
    unknown = unpriced(review)

    def amounts(calls: Iterable[CallRecord]) -> dict[str, Any]:
        paid = [call for call in calls if not call.reused]
        usage = sum((call.usage for call in paid), Usage())
        is_unpriced = usage.usd is None and any(call.juror in unknown for call in paid)
        return {
            "usd": None if is_unpriced else float(usage.usd or 0),
            "input_tokens": usage.input_tokens,
            "output_tokens": usage.output_tokens,
            "cached_tokens": usage.cached_tokens,
        }

    # Sorted, so that the report does not depend on which call ended first.
    groups: dict[tuple[str, Phase], list[CallRecord]] = {}
    for call in sorted(review.calls, key=lambda call: (list(Phase).index(call.phase), call.juror)):
        groups.setdefault((call.juror, call.phase), []).append(call)
    breakdown = [
        {
            "juror": juror,
            "phase": phase,
            **amounts(calls),
            "calls": len(calls),
            "failed": sum(call.error is not None for call in calls),
            "reused": sum(call.reused for call in calls),
        }
        for (juror, phase), calls in groups.items()
    ]
    return {**amounts(review.calls), "unpriced": unknown, "breakdown": breakdown}


def dollars(usage: Usage) -> str:
    if usage.usd is None:
        return ""
    return f"${usage.usd:.2f}" if usage.usd >= 1 or not usage.usd else f"${usage.usd:.4f}"
