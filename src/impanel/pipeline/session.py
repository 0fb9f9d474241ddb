"""Seating the models for one run, with their clerk, and sending them home again."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from impanel.config import AgentSpec, ConfigError
from impanel.domain.calls import Phase, Request
from impanel.domain.events import Notice, Observer
from impanel.domain.review import GovernanceRecord, Seat, SeatKind
from impanel.journal import Run, RunRow, open_run
from impanel.jurors import Juror, make_juror
from impanel.jurors.scripted import PARTS, ScriptedJuror
from impanel.jury import Member, ModelCaller
from impanel.pipeline.options import RunOptions
from impanel.pipeline.resolve import ResolvedConfig
from impanel.tools import Tool, Toolbox


@dataclass(frozen=True)
class Sitting:
    clerk: ModelCaller
    members: tuple[Member, ...]
    terms: ResolvedConfig

    def governance(self) -> GovernanceRecord:
        """Sorted, since calls that run at once reach the gate in no fixed order."""
        decisions = (each for member in self.members for each in member.toolbox.decisions)
        in_order = sorted(decisions, key=lambda d: (d.agent, d.tool, d.decision, d.rule))
        return self.terms.governance.record(in_order)


def warner(observe: Observer) -> Callable[[str], None]:
    return lambda text: observe(Notice(text, warning=True))


def journaled(new: RunRow, options: RunOptions, observe: Observer) -> AbstractContextManager[Run]:
    warn = warner(observe)
    return open_run(new, warn, folder=options.cache_dir, resume=options.resume, cache=options.cache)


@asynccontextmanager
async def sit(
    terms: ResolvedConfig,
    run: Run,
    observe: Observer,
    tools: Sequence[Tool] = (),
    tree: str | None = None,
    role: str = "juror",
) -> AsyncIterator[Sitting]:
    """Every enabled model, each with `tools` behind the gate. `tree` is what the tools read."""
    rules = terms.governance.rules(role)
    specs = [agent for agent in terms.config.enabled_agents if agent.is_model]
    async with AsyncExitStack() as stack:
        members = []
        for number, spec in enumerate(specs):
            juror = _juror(spec, number, terms, observe)
            stack.push_async_callback(juror.close)
            members.append(Member(spec, juror, Toolbox(spec.name, rules, tools)))
        if terms.options.strict and not terms.options.mock:
            await asyncio.to_thread(_require_ready, terms)
        if terms.caps.total is not None and members:
            run.require_ledger()
        if terms.caps.any:
            _require_prices(members)
        clerk = ModelCaller(terms.config, run, terms.caps, observe, tree)
        await clerk.wait_for_turn()
        yield Sitting(clerk, tuple(members), terms)


def _juror(spec: AgentSpec, number: int, terms: ResolvedConfig, observe: Observer) -> Juror:
    options = terms.options
    if options.mock:
        seat = Seat(spec.name, "scripted", kind=SeatKind.SCRIPTED)
        return ScriptedJuror(seat, number % PARTS, options.mock_pause)
    unsafe = terms.governance.profile.allow_unsafe_tools
    warn = warner(observe)
    return make_juror(spec, os.environ, allow_unsafe=unsafe, warn=warn, confirm=options.confirm)


def _require_ready(terms: ResolvedConfig) -> None:
    from impanel.jurors.readiness import check_jurors

    checks = check_jurors(terms.config.enabled_agents, os.environ)
    if faults := [f"{c.name}: {c.detail}; {c.fix}" for c in checks if not c.ready]:
        raise ConfigError("\n  - ".join(["--strict, and not every juror is ready:", *faults]))


def _require_prices(members: Sequence[Member]) -> None:
    probe = Request(Phase.REVIEW, "", "", "")
    if unpriced := [member.name for member in members if member.juror.worst_case(probe) is None]:
        raise ConfigError(
            f"a cost limit is set, but no price bounds a call to {', '.join(unpriced)}. Give each "
            "`price = { input = …, output = … }`, in USD for a million tokens, or lift the limit."
        )
