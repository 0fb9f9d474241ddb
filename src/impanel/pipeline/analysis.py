"""The analysers' turn, which comes before the models' so that it can serve them as evidence."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, replace

from impanel.analysers import make_analyser
from impanel.change import Change, path_filter, redact
from impanel.config import AgentSpec
from impanel.domain.calls import CallFailure, FailureKind, Phase
from impanel.domain.findings import Finding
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


def analyser_seats(terms: ResolvedConfig) -> list[Seat]:
    return [Seat(spec.name, spec.vendor, kind=SeatKind.ANALYSER) for spec in _seated(terms)]


async def analyse(change: Change, terms: ResolvedConfig) -> Analysis:
    seated = _seated(terms)
    hinting = [ANALYSERS] if terms.config.hints and all(spec.command for spec in seated) else []
    selected = replace(change, files=terms.selection.files)
    notes: list[str] = []
    with span("analyse"):
        runs = (_run(spec, selected, terms, notes.append) for spec in seated + hinting)
        said = await asyncio.gather(*runs)
    hints = (finding for statement in said[len(seated) :] for finding in statement.findings)
    return Analysis(tuple(said[: len(seated)]), tuple(hints), tuple(notes))


def _seated(terms: ResolvedConfig) -> list[AgentSpec]:
    return [agent for agent in terms.config.enabled_agents if not agent.is_model]


async def _run(
    spec: AgentSpec, change: Change, terms: ResolvedConfig, note: Callable[[str], None]
) -> Statement:
    config = terms.config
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
