"""impanel doctor"""

import json
import os
import platform
from collections.abc import Callable, Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import click

from impanel.cli.settings import config_option, current_settings
from impanel.config import Settings
from impanel.config.loading import with_detected
from impanel.domain.errors import InputError
from impanel.domain.text import printable
from impanel.guard.diagnosis import diagnose_hooks
from impanel.jurors.detection import DETECTABLE, LOCAL, detect
from impanel.jurors.readiness import Diagnosis, check_jurors, check_panel
from impanel.jurors.servers import ollama_endpoint

Sections = dict[str, list[Diagnosis]]


def _jury(settings: Settings, env: Mapping[str, str]) -> Sections:
    config = settings.config
    if config is None or config.detect:
        config = with_detected(config, [found.spec for found in detect(env)])
    jurors = check_jurors(config.enabled_agents, env)
    panel = check_panel(config, jurors, without_model=settings.why_a_model_is_needed)
    if settings.detects:  # show what else could sit
        seated = {agent.company for agent in config.agents}
        others = [
            replace(agent, endpoint=ollama_endpoint(env)) if agent is LOCAL else agent
            for agent in DETECTABLE
            if agent.company not in seated
        ]
        jurors += check_jurors(others, env, required=False)
    return {"agents": jurors, "panel": panel}


def _sandbox(settings: Settings, env: Mapping[str, str]) -> Sections:
    from impanel.tools.sandbox import NoSandbox, find_sandbox, self_check

    needed = bool(settings.config and settings.config.checks)
    try:
        sandbox = find_sandbox(env)
    except NoSandbox as refusal:
        return {"sandbox": [Diagnosis("back end", "no check can be run", str(refusal), needed)]}
    checks = [Diagnosis("back end", " ".join([f"{sandbox.name}.", *sandbox.gaps]), required=needed)]
    for trial in self_check(sandbox):
        said = "stopped" if trial.stopped else trial.detail or "not stopped"
        fix = "" if trial.stopped else "run no checks on a change that you do not trust"
        checks.append(Diagnosis(trial.attempt, said, fix, required=needed or not trial.detail))
    return {"sandbox": checks}


def _guard(settings: Settings, env: Mapping[str, str]) -> Sections:
    return {"guard": diagnose_hooks(Path.cwd(), env)}


# Each gives its checks by section. A new part of the product adds a function here.
EXAMINATIONS: tuple[Callable[[Settings, Mapping[str, str]], Sections], ...] = (
    _jury,
    _guard,
    _sandbox,
)


@click.command("doctor")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@click.option(
    "--write",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Also write the JSON to this file.",
)
def command(config_file: Path | None, as_json: bool, write: Path | None) -> None:
    """Say which jurors are ready, and how to mend the others.

    No model is called and no code is sent. The output holds no secret.
    """
    settings = current_settings(config_file)
    sections: Sections = {}
    for examine in EXAMINATIONS:
        sections |= examine(settings, os.environ)
    report = json.dumps(_as_json(settings, sections), indent=2)
    click.echo(report if as_json else _as_text(settings, sections))
    if write:
        try:
            write.write_text(f"{report}\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {write}: {error.strerror}") from None


def _all_ready(sections: Sections) -> bool:
    return all(check.ready or not check.required for each in sections.values() for check in each)


def _as_json(settings: Settings, sections: Sections) -> dict[str, Any]:
    def row(check: Diagnosis) -> dict[str, Any]:
        return {
            "name": check.name,
            **check.facts,
            "available": check.ready,
            "required": check.required,
            "reason": check.detail,
            "fix": check.fix or None,
        }

    return {
        "schema_version": "impanel.doctor.v1",
        "tool_version": version("impanel"),
        "python": platform.python_version(),
        "config_path": str(settings.path) if settings.path else None,
        "ready": _all_ready(sections),
        **{name: [row(check) for check in checks] for name, checks in sections.items()},
        "warnings": settings.warnings,
    }


def _as_text(settings: Settings, sections: Sections) -> str:
    source = settings.path or "no jury.toml, so whatever is ready sits"
    lines = [f"Settings: {printable(str(source))}"]
    for name, checks in sections.items():
        lines += ["", click.style(name.capitalize(), bold=True)]
        width = max((len(check.name) for check in checks), default=0)
        for check in checks:
            state = "ready" if check.ready else "not ready" if check.required else "absent"
            colour = "green" if check.ready else "red" if check.required else None
            said = printable(f"{check.name:{width}}  {check.detail}")
            lines.append(f"  {click.style(f'{state:9}', fg=colour)}  {said}")
            if check.fix:
                lines.append(f"{'':{width + 15}}fix: {printable(check.fix)}")
    return "\n".join([*lines, "", "Ready." if _all_ready(sections) else "Not ready."])
