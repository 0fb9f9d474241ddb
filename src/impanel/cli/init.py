"""impanel init"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from impanel.cli.settings import warn
from impanel.config import AgentSpec, JuryConfig, detected_config, load_config, validate_config
from impanel.config.loading import FILE_NAME, parse_toml, with_detected
from impanel.config.overriding import override
from impanel.config.starter import PRESETS, cautions, starter_text
from impanel.config.trust import trust
from impanel.domain.errors import ConfigError
from impanel.domain.text import did_you_mean, printable
from impanel.jurors.detection import ANALYSERS, BY_NAME_ONLY, DETECTABLE, LOCAL, detect
from impanel.jurors.readiness import Diagnosis, check_jurors
from impanel.jurors.servers import NoListing, list_models, ollama_endpoint

KNOWN = {agent.name: agent for agent in (*DETECTABLE, *BY_NAME_ONLY)}
_API_AGENTS = [agent for agent in DETECTABLE if agent.vendor.endswith("-api")]
_ALSO_CALLED = {"qwen": "local", "ollama": "local", "codex-api": "openai-api"}


@click.command("init")
@click.option(
    "--preset",
    type=click.Choice(list(PRESETS)),
    help="fast: one round, unverified. balanced: debate only on disagreement. "
    "thorough: always debate. offline: an open model on this machine.",
)
@click.option("--agents", metavar="NAMES", help=f"Seat these, by commas: {', '.join(KNOWN)}.")
@click.option("--rounds", type=click.IntRange(min=1), help="1 is the review alone.")
@click.option("--chair", metavar="NAME", help='An agent\'s name, or "rotate".')
@click.option("--verify/--no-verify", default=None, help="Check each finding against the code.")
@click.option("--local-model", metavar="MODEL", help="Seat this model of a local server.")
@click.option("--local-endpoint", metavar="URL", help="That server's OpenAI-compatible URL.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    default=FILE_NAME,
    show_default=True,
    help="The file to write.",
)
@click.option(
    "--ci",
    type=click.Choice(["auto", "github", "gitlab", "gitea"]),
    is_flag=False,
    flag_value="auto",
    help="Write a workflow that reviews every pull request.",
)
@click.option("--install-from", metavar="URL", help="With --ci: impanel's git URL, or URL@COMMIT.")
@click.option("--force", is_flag=True, help="Overwrite the file if it exists.")
@click.option("--interactive", "--wizard", is_flag=True, help="Ask about each choice.")
@click.option("--list-agents", is_flag=True, help="List the known agents, and write nothing.")
@click.option("--list-models", "lists_models", is_flag=True, help="List the server's models.")
def command(
    preset: str | None,
    agents: str | None,
    local_model: str | None,
    local_endpoint: str | None,
    output: Path,
    ci: str | None,
    install_from: str | None,
    force: bool,
    interactive: bool,
    list_agents: bool,
    lists_models: bool,
    **choices: Any,
) -> None:
    """Write a jury.toml that seats the jurors who are ready, and trust it."""
    local = replace(
        LOCAL, model=local_model, endpoint=local_endpoint or ollama_endpoint(os.environ)
    )
    if list_agents or lists_models:
        click.echo(printable("\n".join(_agent_lines(local) if list_agents else _models(local))))
        return
    if install_from and not ci:
        raise click.UsageError("--install-from goes with --ci")
    chosen = any((preset, agents, local_model, local_endpoint, interactive))
    if ci and not chosen:
        # A runner has no signed-in CLI, so only the keys count.
        agents = "" if os.path.lexists(output) else _with_api_keys()
        if not agents:
            _write_workflow(ci, install_from, output, force)
            return
    if os.path.lexists(output) and not force:
        raise ConfigError(f"{output} already exists; pass --force to overwrite it")

    detected = [] if preset == "offline" else detect(os.environ)
    names = [found.spec.name for found in detected if found.spec.is_model]
    if local_model or local_endpoint:
        names.append(LOCAL.name)
    elif preset == "offline":
        names.append("embedded")
    agents = agents or ",".join(dict.fromkeys(names))
    if interactive:
        agents = click.prompt(f"Agents, of {', '.join(KNOWN)}", agents, err=True)
    given = {name: value for name, value in choices.items() if value is not None}
    words = [word.strip().lower() for word in agents.split(",") if word.strip()]
    # The analysers sit alone only where a person named them.
    seated = _named(words, local)
    config = replace(detected_config(seated), detect=not words)
    config = override(config, {**PRESETS.get(preset or "", {}), **given})
    about = {found.spec.name: str(found) for found in detected if found.spec in seated}
    _write(_asked(config) if interactive else config, about, output)
    if ci:
        _write_workflow(ci, install_from, output, force)


def _with_api_keys() -> str:
    return ",".join(a.name for a in _API_AGENTS if any(map(os.environ.get, a.key_variables)))


def _write_workflow(forge: str, source: str | None, settings: Path, force: bool) -> None:
    from impanel.cli.ci_setup import workflow

    config = load_config(settings) if settings.exists() else None
    if config is None or config.detect:
        config = with_detected(config, _API_AGENTS)
    seated = config.enabled_agents
    keys = dict.fromkeys(key for agent in seated for key in agent.key_variables[:1])
    made = workflow(forge, source, list(keys), force=force)
    made.write()
    click.echo(printable(f"Wrote {os.path.relpath(made.path)}."))
    click.echo("\n".join(made.hints), err=True)


def _named(words: Sequence[str], local: AgentSpec) -> list[AgentSpec]:
    """The analysers always sit, and come last."""
    seated = {}
    for word in words:
        name = _ALSO_CALLED.get(word, word)
        if name not in KNOWN:
            hint = did_you_mean(word, KNOWN)
            raise ConfigError(f"{word!r} is none of the known agents ({', '.join(KNOWN)}){hint}")
        agent = local if name == LOCAL.name else KNOWN[name]
        seated[name] = replace(agent, name=word, model=agent.effective_model)
    if LOCAL.name in seated and not local.model:
        seated[LOCAL.name] = replace(seated[LOCAL.name], model=_best_model(local))
    seated.pop(ANALYSERS.name, None)
    return [*seated.values(), ANALYSERS]


def _best_model(local: AgentSpec) -> str | None:
    """None where the server is not running yet: validation then says what is missing."""
    try:
        return list_models(local.endpoint or "").best_for_review()
    except NoListing:
        return None


def _models(local: AgentSpec) -> Sequence[str]:
    try:
        return list_models(local.endpoint or "").models
    except NoListing as failure:
        raise ConfigError(
            f"the server at {local.endpoint} {failure}; start it, or pass --local-endpoint"
        ) from None


def _agent_lines(local: AgentSpec) -> list[str]:
    """A hosted service is not called: its key is seen, not tried."""
    known = KNOWN | {LOCAL.name: replace(local, model=local.model or _best_model(local))}
    keyed = [
        Diagnosis(a.name, f"{a.api_key_env} is set (not tried)")
        for a in known.values()
        if a.api_key_env and a.key_variable(os.environ)
    ]
    others = [agent for agent in known.values() if agent.name not in {it.name for it in keyed}]
    return [
        f"{check.name:11} {'ready' if check.ready else 'not ready':10} {check.fix or check.detail}"
        for check in (*check_jurors(others, os.environ), *keyed)
    ]


def _asked(config: JuryConfig) -> JuryConfig:
    answers = {
        "rounds": click.prompt("Rounds", config.rounds, type=click.IntRange(min=1), err=True),
        "chair": click.prompt("Chair", config.chair, err=True),
        "verify": click.confirm("Verify each finding?", config.verify, err=True),
    }
    return override(config, {**answers, "early_stop": config.early_stop})  # the preset's stays


def _write(config: JuryConfig, about: Mapping[str, str], output: Path) -> None:
    text = starter_text(config, about)
    warnings = validate_config(parse_toml(text, str(output)))
    try:
        if output.is_symlink():  # a clone's link must not turn this into a write elsewhere
            output.unlink()
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
    except OSError as error:
        raise ConfigError(f"cannot write {output}: {error.strerror}") from None
    trust(output.absolute(), text)
    names = ", ".join(agent.name for agent in config.agents)
    click.echo(printable(f"Wrote {output}, which seats {names}."))
    warn(warnings)
    hints = [*about.values(), *cautions(config), "Next: `impanel doctor`, then `impanel review`."]
    click.echo(printable("\n".join(hints)), err=True)
