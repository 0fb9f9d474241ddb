"""The one way to change a setting: for flags, `overrides`, presets and a fleet's repositories."""

from collections.abc import Mapping
from dataclasses import is_dataclass, replace
from typing import Any

from impanel.config.keys import KeyPath, Problems, keys_of, read_values
from impanel.config.model import AgentSpec, JuryConfig
from impanel.domain.text import did_you_mean


def override(config: JuryConfig, values: Mapping[str, object]) -> JuryConfig:
    """Set keys of the [jury] table, such as "rounds" or "ci.fail_on", with the file's checks.

    None unsets a key that has no value by default.
    """
    problems, changed = Problems(), config
    for name, value in values.items():
        changed = _with(changed, str(name), value, KeyPath("", problems))
    problems.raise_errors("options", strict=True)
    if "rounds" in values and "early_stop" not in values:
        changed = replace(changed, early_stop=False)
    if "ci.min_vendors" in values:
        changed = replace(changed, ci=replace(changed.ci, min_vendors_explicit=True))
    if "context.budget" in values:
        changed = replace(changed, context=replace(changed.context, budget_explicit=True))
    if "timeout" in values:
        agents = [
            agent if _has_own_timeout(agent, config) else replace(agent, timeout=changed.timeout)
            for agent in config.agents
        ]
        changed = replace(changed, agents=agents)
    return changed


def limit_rounds(config: JuryConfig, most: int) -> JuryConfig:
    """Allow no more than `most` rounds, whatever `early_stop` and `auto_depth` would add."""
    values: dict[str, object] = {"rounds": min(config.rounds, most)}
    if config.max_rounds:
        values["max_rounds"] = min(config.max_rounds, most)
    if most == 1:
        values["auto_depth"] = False  # it holds two rounds on a risky change
    else:
        values["early_stop"] = config.early_stop  # without it, a limit could add a round
    return override(config, values)


def _has_own_timeout(agent: AgentSpec, config: JuryConfig) -> bool:
    inherited = (config.timeout, AgentSpec.timeout)  # from a file, or from the class
    return agent.name in config.own_timeouts or agent.timeout not in inherited


def _with(table: Any, dotted: str, value: object, at: KeyPath) -> Any:
    keys = keys_of(table)
    name, _, rest = dotted.partition(".")
    is_table = name in keys and is_dataclass(getattr(table, name))
    if name in keys and (keys[name].top_level or keys[name].file_only):
        (at / name).error("cannot be overridden: set it in jury.toml")
    elif is_table and rest:
        return replace(table, **{name: _with(getattr(table, name), rest, value, at / name)})
    elif is_table:
        first = next(iter(keys_of(getattr(table, name))))
        (at / name).error(f"is a table: name one of its keys, such as '{name}.{first}'")
    elif name not in keys or rest:
        (at / dotted).error(f"is an unknown key{did_you_mean(name, keys.keys() - {name})}")
    elif value is not None:
        return replace(table, **read_values({name: value}, keys, at))
    elif getattr(type(table), name, ...) is None:
        return replace(table, **{name: None})
    else:
        (at / name).error("needs a value, not None")
    return table
