"""The checks of `impanel doctor`: whether the jurors, the guard, the sandbox and proofs work."""

import platform
from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from impanel.config import Settings
from impanel.config.loading import with_detected
from impanel.guard.diagnosis import diagnose_hooks
from impanel.jurors.detection import DETECTABLE, LOCAL, detect
from impanel.jurors.readiness import Diagnosis, check_jurors, check_panel
from impanel.jurors.servers import ollama_endpoint
from impanel.setup.doctor_proofs import diagnose_proofs

Sections = dict[str, list[Diagnosis]]


def diagnose(settings: Settings, env: Mapping[str, str]) -> Sections:
    """All checks, by the name of their section."""
    return {
        **_jury(settings, env),
        "guard": diagnose_hooks(Path.cwd(), env),
        "sandbox": _sandbox(settings, env),
        "proofs": diagnose_proofs(settings, Path.cwd(), env),
    }


def _jury(settings: Settings, env: Mapping[str, str]) -> Sections:
    config = settings.config
    if config is None or config.detect:
        config = with_detected(config, [found.spec for found in detect(env)])
    jurors = check_jurors(config.enabled_agents, env)
    panel = check_panel(config, jurors, without_model=settings.why_a_model_is_needed)
    if settings.detects:  # show what else could be seated
        seated = {agent.company for agent in config.agents}
        others = [
            replace(agent, endpoint=ollama_endpoint(env)) if agent is LOCAL else agent
            for agent in DETECTABLE
            if agent.company not in seated
        ]
        jurors += check_jurors(others, env, required=False)
    return {"agents": jurors, "panel": panel}


def _sandbox(settings: Settings, env: Mapping[str, str]) -> list[Diagnosis]:
    from impanel.tools.sandbox import NoSandbox, find_sandbox, self_check

    needed = bool(settings.config and settings.config.checks)
    try:
        sandbox = find_sandbox(env)
    except NoSandbox as refusal:
        return [Diagnosis("back end", "no check can be run", str(refusal), needed)]
    checks = [Diagnosis("back end", " ".join([f"{sandbox.name}.", *sandbox.gaps]), required=needed)]
    for trial in self_check(sandbox):
        detail = "stopped" if trial.stopped else trial.detail or "not stopped"
        fix = "" if trial.stopped else "run no checks on a change that you do not trust"
        checks.append(Diagnosis(trial.attempt, detail, fix, required=needed or not trial.detail))
    return checks


def all_ready(sections: Sections) -> bool:
    return all(check.ready or not check.required for each in sections.values() for check in each)


def json_report(settings: Settings, sections: Sections) -> dict[str, Any]:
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
        "ready": all_ready(sections),
        **{name: [row(check) for check in checks] for name, checks in sections.items()},
        "warnings": settings.warnings,
    }
