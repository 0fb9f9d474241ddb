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


@dataclass(frozen=True, eq=False)
class _Claim:
    juror: str
    phase: str
    most: Decimal
    least: Decimal


class Budget:
    def __init__(self, run: Run, caps: Caps) -> None:
        self.caps = caps
        self._run = run
        self._committed = run.row.usd
        self._in_flight = 0  # calls that hold a reservation
        self._waiting: list[_Claim] = []
        self._changed = asyncio.Event()

    async def reserve(
        self, juror: str, phase: str, worst_case: Decimal, least: Decimal | None = None
    ) -> Spend:
        """Reserve a call's worst case, waiting while calls in flight may free enough.

        Failing that, reserve a share of what is left: `least`, for its shortest answer, or more.
        """
        claim = _Claim(juror, phase, worst_case, least or worst_case)
        if not worst_case:
            return self._spend(claim, worst_case)
        self._waiting.append(claim)
        try:
            await asyncio.sleep(0)  # so that calls which begin together know of each other
            while not (spend := self._grant(claim)):
                self._changed.clear()
                await self._changed.wait()
        finally:
            self._waiting.remove(claim)
            self._changed.set()
        self._committed += spend.usage.usd or 0
        self._in_flight += 1
        return spend

    def settle(self, spend: Spend, usage: Usage | None) -> None:
        """Replace a reservation by the true cost. Without `usage`, the worst case stays."""
        if usage is not None:
            self._committed += (usage.usd or 0) - (spend.usage.usd or 0)
            self._run.record_spend(replace(spend, usage=usage))
        self._in_flight -= bool(spend.usage.usd)
        self._changed.set()

    def _grant(self, claim: _Claim) -> Spend | None:
        """The recorded reservation, or None while the call must wait."""
        # The dearest goes first: after the others, there might be no room for it.
        if claim is not max(self._waiting, key=lambda each: each.least):
            return None
        if (spend := self._record(claim, claim.most)) or self._in_flight:
            return spend
        left, cap = self._left()
        share = claim.least + max(left - claim.least, Decimal(0)) / len(self._waiting)
        # Another run may have spent since the ledger was read, and then the least may still fit.
        if spend := self._record(claim, min(share, claim.most)) or self._record(claim, claim.least):
            return spend
        raise OverBudget(f"the next call could cost ${claim.least:.4f} and pass {cap}")

    def _left(self) -> tuple[Decimal, str]:
        """What the tighter cap leaves, and its name."""
        run_cap, total_cap, spent = self.caps.run, self.caps.total, self._committed
        left = []
        if run_cap is not None:
            name = f"the cost limit of ${run_cap} for this run (${spent:.4f} spent)"
            left.append((run_cap - spent, name))
        if total_cap is not None:
            name = f"max_total_cost, the cost limit of ${total_cap} for all runs"
            left.append((total_cap - max(spent, self._run.spent_by_all()), name))
        return min(left)

    def _record(self, claim: _Claim, amount: Decimal) -> Spend | None:
        """Record a reservation, unless it would exceed a cap."""
        caps = (self.caps.run, self.caps.total)
        if any(cap is not None and self._committed + amount > cap for cap in caps):
            return None
        spend = self._spend(claim, amount)
        return spend if self._run.record_spend(spend, total_cap=self.caps.total) else None

    def _spend(self, claim: _Claim, usd: Decimal) -> Spend:
        return Spend(secrets.token_hex(12), self._run.id, claim.juror, claim.phase, Usage(usd=usd))
