"""From the tables of a jury.toml to a `JuryConfig`, with all that is wrong with them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from impanel.config.agent import AgentSpec
from impanel.config.keys import (
    At,
    Problems,
    UseDefault,
    as_table,
    keys_of,
    read_values,
    suggestion,
)
from impanel.config.model import ROTATE, JuryConfig
from impanel.config.vendors import RUN_A_COMMAND, VENDORS, VendorKind

_KEYS = keys_of(JuryConfig)
_TOP_KEYS = {name: key for name, key in _KEYS.items() if key.top_level}
_JURY_KEYS = {name: key for name, key in _KEYS.items() if not key.top_level}


def parse(data: object, *, needs_agents: bool = True) -> tuple[JuryConfig, Problems]:
    """Never raises: what cannot be read keeps its default, and the problems say so."""
    problems = Problems()
    root = At("", problems)
    top = _table_or_empty(data, At("the configuration", problems))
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


def _table_or_empty(value: object, at: At) -> Mapping[str, Any]:
    try:
        return as_table(value, at)
    except UseDefault:
        return {}


def _check_agents(agents: list[AgentSpec], problems: Problems) -> None:
    for name, times in Counter(agent.name for agent in agents).items():
        if name and times > 1:
            problems.errors.append(f"duplicate agent name '{name}': each must be unique")
    for index, agent in enumerate(agents):
        at = At(f"agent '{agent.name}'" if agent.name else f"agent[{index}]", problems)
        if not agent.name:
            at.error("is missing a non-empty 'name'")
        if agent.kind in RUN_A_COMMAND and not agent.command:
            stock = f', such as "{agent.facts.commands[0]}"' if agent.facts.commands else ""
            at.error(f"is missing the 'command' to run{stock}")
        if agent.vendor not in VENDORS:
            effect = (
                "it counts as 'cli'" if agent.adapter else "the generic command adapter is used"
            )
            hint = suggestion(agent.vendor, VENDORS)
            at.warn(f"has the unknown vendor '{agent.vendor}': {effect}{hint}")
        if agent.kind is VendorKind.COMPATIBLE and not agent.model:
            at.warn("has no 'model', which most servers require")


def _check_chair(config: JuryConfig, at: At) -> None:
    names = [agent.name for agent in config.enabled_agents]
    if config.agents and config.chair not in (ROTATE, *names):
        hint = suggestion(config.chair, [ROTATE, *names])
        at.warn(f"'{config.chair}' is not an enabled agent: the first enabled one is used{hint}")
