"""What `impanel review --estimate` prints."""

from collections.abc import Sequence
from decimal import Decimal

from impanel.domain.text import printable
from impanel.pipeline.estimate import EstimateLine, total
from impanel.report import to_json

_NOTE = (
    "Nothing was sent. Later phases are asked only if there are findings; they are counted for "
    "eight.\nEach answer is priced at its greatest length, and the worst case adds every retry, "
    "repeat and\ntool turn. A real run costs far less; --max-cost sets a hard limit."
)


def render_estimate(lines: Sequence[EstimateLine], *, as_json: bool) -> str:
    calls = sum(line.calls for line in lines)
    usd, worst = total([line.usd for line in lines]), total([line.worst_usd for line in lines])
    if as_json:
        rows = [
            {"juror": each.juror, "phase": each.phase, "calls": each.calls}
            | _amounts(each.usd, each.worst_usd)
            for each in lines
        ]
        return to_json({"calls": calls, **_amounts(usd, worst), "lines": rows})
    table = [
        ("juror", "phase", "calls", "at most", "worst case"),
        *(
            (printable(e.juror), e.phase, str(e.calls), _dollars(e.usd), _dollars(e.worst_usd))
            for e in lines
        ),
        ("total", "", str(calls), _dollars(usd), _dollars(worst)),
    ]
    width = max(len(row[0]) for row in table)
    text = (f"{a:{width}}  {b:7}  {c:>5}  {d:>10}  {e:>10}" for a, b, c, d, e in table)
    return "\n".join([*text, "", _NOTE, ""])


def _amounts(usd: Decimal | None, worst: Decimal | None) -> dict[str, float | None]:
    named = {"usd": usd, "worst_case_usd": worst}
    return {name: None if amount is None else float(amount) for name, amount in named.items()}


def _dollars(amount: Decimal | None) -> str:
    return "no price" if amount is None else f"${amount:.4f}"
