"""Sharing a budget among strategies and running them in parallel, each isolated from failure."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from impanel.context.fragments import ContextFragment

T = TypeVar("T")
F = TypeVar("F", bound=ContextFragment)
F_co = TypeVar("F_co", bound=ContextFragment, covariant=True)


class Strategy(Protocol[F_co]):
    @property
    def name(self) -> str: ...

    def confidence(self, request: Any, /) -> float: ...

    def retrieve(self, request: Any, budget: int, /) -> Sequence[F_co]: ...


@dataclass(frozen=True)
class CoordinatorConfig:
    min_useful_budget: int = 64
    executor_timeout: float = 30.0
    per_strategy_max_cap: int | None = None
    circuit_breaker_threshold: int = 3  # failures in a row
    circuit_breaker_cooldown: float = 60.0


@dataclass(frozen=True)
class CoordinationResult(Generic[F]):
    fragments: list[F]
    strategies_used: list[str]
    allocations: dict[str, int]
    circuit_broken: list[str]
    failures: dict[str, str]  # why each of these strategies gave nothing this time


class StrategyCoordinator:
    """Runs strategies, and remembers their failures between calls. Threads may share it."""

    def __init__(self, config: CoordinatorConfig | None = None) -> None:
        self.config = config or CoordinatorConfig()
        self._lock = threading.Lock()
        self._failures: dict[str, tuple[int, float]] = {}  # how many in a row, and the last's time

    def coordinate(
        self, request: Any, strategies: Iterable[Strategy[F]], budget: int
    ) -> CoordinationResult[F]:
        config = self.config
        named = {strategy.name: strategy for strategy in strategies}
        broken = [name for name in named if self._is_suspended(name)]
        asks = {n: partial(_confidence, named[n], request) for n in named if n not in broken}
        confidences, unrated = _run_in_threads(asks, config.executor_timeout)
        shares = allocate(
            confidences, budget, config.min_useful_budget, config.per_strategy_max_cap
        )
        searches = {name: partial(_retrieve, named[name], request, shares[name]) for name in shares}
        found, failed = _run_in_threads(searches, config.executor_timeout)
        self._record(succeeded=found, failed=unrated | failed)
        fragments = [fragment for offered in found.values() for fragment in offered]
        return CoordinationResult(fragments, list(found), shares, broken, unrated | failed)

    def _is_suspended(self, name: str) -> bool:
        count, last = self._failures.get(name, (0, -math.inf))
        cooling = time.monotonic() - last < self.config.circuit_breaker_cooldown
        return count >= self.config.circuit_breaker_threshold and cooling

    def _record(self, succeeded: Iterable[str], failed: Iterable[str]) -> None:
        with self._lock:
            for name in succeeded:
                self._failures.pop(name, None)
            for name in failed:
                count, _ = self._failures.get(name, (0, 0.0))
                self._failures[name] = count + 1, time.monotonic()


def _confidence(strategy: Strategy[F], request: Any) -> float:
    confidence = float(strategy.confidence(request))
    if not math.isfinite(confidence):
        raise ValueError(f"its confidence is {confidence}")
    return confidence


def _retrieve(strategy: Strategy[F], request: Any, budget: int) -> list[F]:
    return list(strategy.retrieve(request, budget))


def _run_in_threads(
    jobs: Mapping[str, Callable[[], T]], timeout: float
) -> tuple[dict[str, T], dict[str, str]]:
    """Run the jobs in threads. Returns the results in time, and why each other job gave none."""
    results: dict[str, T] = {}
    errors: dict[str, str] = {}

    def run(name: str) -> None:
        try:
            results[name] = jobs[name]()
        except Exception as error:  # noqa: BLE001 - reported as this strategy's failure
            errors[name] = f"{type(error).__name__}: {error}"

    # Not an executor: its threads are joined at exit, so a job that hangs would block the exit.
    threads = [threading.Thread(target=run, args=(name,), daemon=True) for name in jobs]
    deadline = time.monotonic() + timeout
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(min(max(0.0, deadline - time.monotonic()), threading.TIMEOUT_MAX))
    done = {name: results[name] for name in jobs if name in results}
    late = f"no answer within {timeout:g} s"
    return done, {name: errors.get(name, late) for name in jobs if name not in done}


def allocate(
    confidences: Mapping[str, float], budget: int, minimum: int, cap: int | None
) -> dict[str, int]:
    """Share a budget in proportion to confidence, each share between `minimum` and `cap`."""
    weights = {name: Fraction(weight) for name, weight in confidences.items() if weight > 0}
    while weights:
        shares = _whole(_capped(weights, budget, budget if cap is None else cap))
        # One at a time, since its share may lift the next over the minimum.
        least = min(reversed(weights), key=lambda name: (shares[name], weights[name]))
        if shares[least] >= max(minimum, 1):
            return {name: shares[name] for name in weights}
        del weights[least]
    return {}


def _capped(weights: Mapping[str, Fraction], budget: int, cap: int) -> dict[str, Fraction]:
    shares = {}
    room, unserved = Fraction(budget), sum(weights.values())
    for name in sorted(weights, key=lambda name: -weights[name]):
        shares[name] = min(Fraction(cap), room * weights[name] / unserved)
        room -= shares[name]
        unserved -= weights[name]
    return shares


def _whole(shares: Mapping[str, Fraction]) -> dict[str, int]:
    """Round down, then give the spare tokens to the largest remainders."""
    whole = {name: int(share) for name, share in shares.items()}
    spare = int(sum(shares.values())) - sum(whole.values())
    for name in sorted(shares, key=lambda name: whole[name] - shares[name])[:spare]:
        whole[name] += 1
    return whole
