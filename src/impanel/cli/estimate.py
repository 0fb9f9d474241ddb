"""What `impanel review --estimate` prints."""

from collections.abc import Sequence
from decimal import Decimal

from impanel.domain.text import printable
from impanel.pipeline.estimate import Estimate, EstimateLine, total
from impanel.report import to_json

_RULE_OF_THUMB = (
    "by a rule of thumb: short answers, one turn of tools, and one finding.\n"
    "Once this panel has reviewed a change, the figure comes from its own use of tokens"
)
_NOTE = (
    'Nothing was sent. "At most" counts the later phases for eight findings, and each call once '
    'with its\nlongest answer. "Worst case" adds every retry, repeat and tool turn. --max-cost '
    "sets a hard limit."
)


def render_estimate(estimate: Estimate, *, as_json: bool) -> str:
    lines = estimate.lines
    if as_json:
        rows = [{"juror": it.juror, "phase": it.phase, **_figures([it])} for it in lines]
        return to_json({**_figures(lines), "past_reviews": estimate.past_reviews, "lines": rows})
    table = [
        ("juror", "phase", "expected", "most calls", "at most", "worst case"),
        *((printable(it.juror), it.phase, *_cells([it])) for it in lines),
        ("total", "", *_cells(lines)),
    ]
    width = max(len(row[0]) for row in table)
    text = (f"{a:{width}}  {b:7}" + "".join(f"{it:>12}" for it in rest) for a, b, *rest in table)
    return "\n".join([_headline(estimate), "", *text, "", _NOTE, ""])


def _headline(estimate: Estimate) -> str:
    if not estimate.lines:
        return "Expected cost: nothing, since no model would be asked."
    expected = _dollars(total([it.expected_usd or Decimal(0) for it in estimate.lines]))
    unpriced = dict.fromkeys(it.juror for it in estimate.lines if it.expected_usd is None)
    if unpriced:
        names = printable(", ".join(unpriced))
        if not any(it.expected_usd for it in estimate.lines):
            return f"Expected cost: unknown, since there is no price for {names}."
        expected += f" without {names} (no price)"
    past = estimate.past_reviews
    source = f"from {past} past review{'s' * (past > 1)} by this panel" if past else _RULE_OF_THUMB
    return f"Expected cost: {expected}, {source}."


def _amounts(lines: Sequence[EstimateLine]) -> tuple[Decimal | None, ...]:
    return (
        total([line.expected_usd for line in lines]),
        total([line.usd for line in lines]),
        total([line.worst_usd for line in lines]),
    )


def _figures(lines: Sequence[EstimateLine]) -> dict[str, float | None]:
    expected, usd, worst = (None if it is None else float(it) for it in _amounts(lines))
    calls = sum(line.calls for line in lines)
    return {"expected_usd": expected, "calls": calls, "usd": usd, "worst_case_usd": worst}


def _cells(lines: Sequence[EstimateLine]) -> tuple[str, ...]:
    expected, usd, worst = map(_dollars, _amounts(lines))
    return expected, str(sum(line.calls for line in lines)), usd, worst


def _dollars(amount: Decimal | None) -> str:
    return "no price" if amount is None else f"${amount:.4f}"
