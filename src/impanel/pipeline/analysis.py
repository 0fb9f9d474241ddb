"""Running the analysers. They go before the models, which are shown their findings."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from impanel.analysers import make_analyser
from impanel.change import Change, path_filter, redact
from impanel.config import AgentSpec
from impanel.domain.calls import CallFailure, FailureKind
from impanel.domain.findings import Finding
from impanel.domain.phases import Phase
from impanel.domain.review import Seat, SeatKind, Statement
from impanel.jurors.detection import ANALYSERS
from impanel.jury.spans import span
from impanel.pipeline.resolve import ResolvedConfig


@dataclass(frozen=True)
class Analysis:
    statements: tuple[Statement, ...]  # one for each seated analyser
    hints: tuple[Finding, ...]  # from the built-in checks, where they have no seat
    notes: tuple[str, ...] = ()  # the files that those checks had to skip

    @property
    def findings(self) -> list[Finding]:
        return [finding for statement in self.statements for finding in statement.findings]


def analyser_seats(resolved: ResolvedConfig) -> list[Seat]:
    return [Seat(spec.name, spec.vendor, kind=SeatKind.ANALYSER) for spec in _seated(resolved)]


async def analyse(change: Change, resolved: ResolvedConfig) -> Analysis:
    seated = _seated(resolved)
    hinting = [ANALYSERS] if resolved.config.hints and all(spec.command for spec in seated) else []
    selected = replace(change, files=resolved.selection.files)
    notes: list[str] = []
    with span("analyse"):
        runs = (_run(spec, selected, resolved, notes.append) for spec in seated + hinting)
        said = await asyncio.gather(*runs)
    hints = (finding for statement in said[len(seated) :] for finding in statement.findings)
    return Analysis(tuple(said[: len(seated)]), tuple(hints), tuple(notes))


def _seated(resolved: ResolvedConfig) -> list[AgentSpec]:
    return [agent for agent in resolved.config.enabled_agents if not agent.is_model]


async def _run(
    spec: AgentSpec, change: Change, resolved: ResolvedConfig, note: Callable[[str], None]
) -> Statement:
    config = resolved.config
    seconds = min(filter(None, (spec.timeout, config.phase_timeout, config.total_timeout)))
    try:
        async with asyncio.timeout(seconds):
            findings = await make_analyser(spec, note=note).analyse(change)
    except TimeoutError:
        return Statement(
            spec.name,
            Phase.REVIEW,
            error=f"it timed out after {seconds} s",
            failure=FailureKind.TIMEOUT,
        )
    except Exception as error:  # noqa: BLE001 - reported as this analyser's failure
        failure = error if isinstance(error, CallFailure) else CallFailure.unexpected(error)
        return Statement(spec.name, Phase.REVIEW, error=redact(str(failure)), failure=failure.kind)
    visible, changed = path_filter(config.diff, change), {file.path for file in change.files}
    shown = (finding for finding in findings if finding.file in changed or visible(finding.file))
    return Statement(spec.name, Phase.REVIEW, findings=tuple(shown))
