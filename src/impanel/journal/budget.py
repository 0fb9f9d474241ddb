"""Cost caps that hold under concurrency: the worst case is reserved before each call."""

import asyncio
import secrets
from dataclasses import dataclass, replace
from decimal import Decimal

from impanel.domain.calls import Usage
from impanel.journal.journal import Spend
from impanel.journal.run import Run


@dataclass(frozen=True)
class Caps:
    """USD for this run, its earlier attempts included, and for all runs in the ledger."""

    run: Decimal | None = None
    total: Decimal | None = None

    @property
    def any(self) -> bool:
        return self.run is not None or self.total is not None


class OverBudget(Exception):
    """The call could exceed a cap, so it is not made."""


class Budget:
    def __init__(self, run: Run, caps: Caps) -> None:
        self.caps = caps
        self._run = run
        self._committed = run.row.usd
        self._in_flight = 0
        self._settled = asyncio.Event()

    async def reserve(self, juror: str, phase: str, worst_case: Decimal) -> Spend:
        """Reserve a call's worst case, waiting while calls in flight may free enough."""
        spend = Spend(secrets.token_hex(12), self._run.id, juror, phase, Usage(usd=worst_case))
        while worst_case and (cap := self._try_to_record(spend, worst_case)):
            if not self._in_flight:
                raise OverBudget(f"the next call could cost ${worst_case:.4f} and pass {cap}")
            self._settled.clear()
            await self._settled.wait()
        self._committed += worst_case
        self._in_flight += 1
        return spend

    def settle(self, spend: Spend, usage: Usage | None) -> None:
        """Replace a reservation by the true cost. Without `usage`, the worst case stays."""
        if usage is not None:
            self._committed += (usage.usd or 0) - (spend.usage.usd or 0)
            self._run.record_spend(replace(spend, usage=usage))
        self._in_flight -= 1
        self._settled.set()

    def _try_to_record(self, spend: Spend, amount: Decimal) -> str | None:
        """Record the spend and return None, or name the cap that it would exceed."""
        run_cap, total_cap = self.caps.run, self.caps.total
        if run_cap is not None and self._committed + amount > run_cap:
            return f"the cost limit of ${run_cap} for this run (${self._committed:.4f} spent)"
        alone_too_much = total_cap is not None and self._committed + amount > total_cap
        if alone_too_much or not self._run.record_spend(spend, total_cap=total_cap):
            return f"max_total_cost, the cost limit of ${total_cap} for all runs"
        return None
