"""Parsing and validating one jury.toml, and the hash of its settings."""

import copy
import hashlib
import json
import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from impanel.config.keys import KeyPath, Problems, UseDefault, as_table, keys_of, read_values
from impanel.config.model import ROTATE, AgentSpec, ContextConfig, DiffConfig, JuryConfig
from impanel.config.vendors import RUN_A_COMMAND, VENDORS, VendorKind
from impanel.domain.errors import ConfigError
from impanel.domain.text import did_you_mean, read_settings

FILE_NAME = "jury.toml"
_PASTED = {  # what comes along from a web page or a chat
    r"[\u201c\u201d\u2018\u2019]": "it holds curly quotes, where TOML needs straight ones",
    r"\xa0": "it holds a no-break space, where TOML needs a plain one",
    r"\A\s*```": "remove the Markdown fence around it",
}

DEFAULT_CONFIG: dict[str, Any] = {
    "jury": {
        "rounds": 2,
        "chair": "claude",
        "timeout": 600,
        "parallel": True,
        "verify": True,
        "ci": {"fail_on": ["critical", "major"], "ignore_unverified": True, "min_vendors": 2},
        "context": {"mode": "diff-only", "redact_secrets": True},
    },
    "agent": [
        {"name": "claude", "vendor": "anthropic", "command": "claude"},
        {"name": "codex", "vendor": "openai", "command": "codex"},
        {"name": "agy", "vendor": "google", "command": "agy"},
    ],
}
_KEYS = keys_of(JuryConfig)
_TOP_KEYS = {name: key for name, key in _KEYS.items() if key.top_level}
_JURY_KEYS = {name: key for name, key in _KEYS.items() if not key.top_level}


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        hint = "".join(f"; {words}" for sign, words in _PASTED.items() if re.search(sign, text))
        raise ConfigError(f"{name} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply") from None


def load_raw_config(path: str | Path | None = None) -> dict[str, Any]:
    """The tables of a file. With no path: those of `./jury.toml`, or else `DEFAULT_CONFIG`."""
    if path is None and not Path(FILE_NAME).is_file():
        return copy.deepcopy(DEFAULT_CONFIG)
    file = Path(FILE_NAME if path is None else path)
    return parse_toml(read_settings(file), str(file))


def validate_config(data: object, strict: bool = False) -> list[str]:
    """Return the warnings, or raise one `ConfigError` that lists every error."""
    _, problems = parse(data)
    problems.raise_errors("configuration", strict=strict)
    return problems.warnings


def load_config(
    path: str | Path | None = None, validate: bool = False, strict: bool = False
) -> JuryConfig:
    """Read a file's settings. Without `validate`, only an unreadable value is an error."""
    config, problems = parse(load_raw_config(path))
    if validate or strict or problems.malformed:
        problems.raise_errors(f"configuration in {path or FILE_NAME}", strict=strict)
    return config


def detected_config(agents: list[AgentSpec]) -> JuryConfig:
    """The settings where there is no file."""
    return JuryConfig(
        agents=list(agents),
        chair=first_chair(agents),
        retries=2,
        context=ContextConfig(mode="repo"),
        diff=DiffConfig(chunk=True),
    )


def with_detected(config: JuryConfig | None, found: Sequence[AgentSpec]) -> JuryConfig:
    """The file's settings, or those for no file, with the jurors that were found."""
    if config is None:
        return detected_config(list(found))
    added = [replace(it, timeout=config.timeout) for it in found if has_room_for(config, it)]
    agents = sorted([*config.agents, *added], key=lambda agent: not agent.is_model)
    unnamed = config.chair == first_chair(config.agents)
    return replace(config, agents=agents, chair=first_chair(agents) if unnamed else config.chair)


def has_room_for(config: JuryConfig, found: AgentSpec) -> bool:
    """Whether a detected agent may join: the file has neither its name nor its vendor.

    An agent that the file disables counts too.
    """
    return not any(a.name == found.name or a.company == found.company for a in config.agents)


def as_plain(value: Any, *, hashed_only: bool = False) -> Any:
    """Resolved settings as JSON values, under the names that the file uses."""
    if is_dataclass(value):
        return {
            key.name: as_plain(getattr(value, name), hashed_only=hashed_only)
            for name, key in keys_of(value).items()
            if not hashed_only or (key.hashed and (key.hashed_if_unset or _is_set(value, name)))
        }
    if hasattr(value, "model_dump"):
        return as_plain(value.model_dump())
    if isinstance(value, Mapping):
        return {name: as_plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item, hashed_only=hashed_only) for item in value]
    return value if isinstance(value, str | int | None) else float(value)


def _is_set(table: object, name: str) -> bool:
    return bool(getattr(table, name) != getattr(type(table), name))


def config_hash(config: JuryConfig) -> str:
    """A hash of exactly those settings that can change a review."""
    hashed = as_plain(config, hashed_only=True) | {"required_vendors": config.required_vendors}
    return hashlib.sha256(json.dumps(hashed, sort_keys=True).encode()).hexdigest()


def parse(data: object, *, needs_agents: bool = True) -> tuple[JuryConfig, Problems]:
    """The settings and their problems. It never raises: an unreadable value keeps its default."""
    problems = Problems()
    root = KeyPath("", problems)
    top = _table_or_empty(data, KeyPath("the configuration", problems))
    jury = _table_or_empty(top.get("jury", {}), root / "jury")
    root.warn_of_unknown_keys(top, ["jury", *(key.name for key in _TOP_KEYS.values())])
    (root / "jury").warn_of_unknown_keys(jury, _JURY_KEYS)
    values = read_values(jury, _JURY_KEYS, root / "jury") | read_values(top, _TOP_KEYS, root)
    config = JuryConfig(**values)
    agents = [replace(each, timeout=each.timeout or config.timeout) for each in config.agents]
    own_timeouts = frozenset(agent.name for agent in config.agents if agent.timeout)
    chair = values.get("chair") or first_chair(agents)
    config = replace(config, agents=agents, chair=chair, own_timeouts=own_timeouts)
    if needs_agents and not config.detect and top.get("agent") in (None, []):
        problems.errors.append("no agents are configured: add at least one [[agent]] table")
    _check_agents(agents, problems)
    if values.get("chair") and not config.detect:
        _check_chair(config, root / "jury" / "chair")
    return config, problems


def first_chair(agents: list[AgentSpec]) -> str:
    """The first agent that can chair, or failing that the first at all."""
    ranked = sorted(agents, key=lambda agent: (not agent.enabled, not agent.is_model))
    return ranked[0].name if ranked else JuryConfig.chair


def _table_or_empty(value: object, at: KeyPath) -> Mapping[str, Any]:
    try:
        return as_table(value, at)
    except UseDefault:
        return {}


def _check_agents(agents: list[AgentSpec], problems: Problems) -> None:
    for name, times in Counter(agent.name for agent in agents).items():
        if name and times > 1:
            problems.errors.append(f"duplicate agent name '{name}': each must be unique")
    for index, agent in enumerate(agents):
        at = KeyPath(f"agent '{agent.name}'" if agent.name else f"agent[{index}]", problems)
        if not agent.name:
            at.error("is missing a non-empty 'name'")
        if agent.kind in RUN_A_COMMAND and not agent.command:
            stock = f', such as "{agent.facts.commands[0]}"' if agent.facts.commands else ""
            at.error(f"is missing the 'command' to run{stock}")
        if agent.vendor not in VENDORS:
            used = "it counts as 'cli'" if agent.adapter else "the generic command adapter is used"
            hint = did_you_mean(agent.vendor, VENDORS)
            at.warn(f"has the unknown vendor '{agent.vendor}': {used}{hint}")
        if agent.kind is VendorKind.COMPATIBLE and not agent.model:
            at.warn("has no 'model', which most servers require")


def _check_chair(config: JuryConfig, at: KeyPath) -> None:
    names = [agent.name for agent in config.enabled_agents]
    if config.agents and config.chair not in (ROTATE, *names):
        hint = did_you_mean(config.chair, [ROTATE, *names])
        at.warn(f"'{config.chair}' is not an enabled agent: the first enabled one is used{hint}")
