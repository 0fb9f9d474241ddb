"""Settings as TOML text, for `impanel config show` and `impanel init`."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from impanel.config.keys import keys_of
from impanel.config.loading import as_plain
from impanel.config.model import AgentSpec, JuryConfig

MASK = "********"
_SECRET_FLAG = re.compile(r"key|token|secret|password|auth", re.IGNORECASE)


def as_tables(config: JuryConfig) -> dict[str, Any]:
    """The resolved settings, laid out as in the file."""
    plain = as_plain(config)
    plain["ci"]["min_vendors"] = config.required_vendors
    if not config.context.has_budget:
        plain["context"]["budget"] = None
    top = {key.name: plain.pop(key.name) for key in keys_of(config).values() if key.top_level}
    return {"jury": plain, **top}


def masked(config: JuryConfig) -> JuryConfig:
    return replace(config, agents=[_masked(agent) for agent in config.agents])


def _masked(agent: AgentSpec) -> AgentSpec:
    args = list(agent.extra_args)
    for index, arg in enumerate(agent.extra_args):
        flag, equals, _ = arg.partition("=")
        if equals and _SECRET_FLAG.search(flag):
            args[index] = f"{flag}={MASK}"
        elif flag.startswith("-") and _SECRET_FLAG.search(flag) and index + 1 < len(args):
            args[index + 1] = MASK
    return replace(
        agent,
        headers=dict.fromkeys(agent.headers, MASK),
        endpoint=agent.endpoint and masked_url(agent.endpoint),
        extra_args=args,
    )


def masked_url(url: str) -> str:
    """The URL with its password and query masked."""
    return re.sub(r"\?.*", f"?{MASK}", re.sub(r"://[^/?#]*@", f"://{MASK}@", url, count=1))


def to_toml(tables: Mapping[str, Any], comments: Mapping[str, str] | None = None) -> str:
    """The tables as TOML, without unset or empty values. `comments` are by dotted key."""
    return "\n".join(_lines(tables, "", comments or {})).strip("\n") + "\n"


def _lines(table: Mapping[str, Any], prefix: str, comments: Mapping[str, str]) -> Iterator[str]:
    nested = []
    for name, value in table.items():
        key = f"{prefix}{_key(name)}"
        if isinstance(value, Mapping):
            if inner := list(_lines(value, f"{key}.", comments)):
                nested += ["", f"[{key}]", *inner] if inner[0] else inner
        elif isinstance(value, list) and value and isinstance(value[0], Mapping):
            for item in value:
                nested += ["", f"[[{key}]]", *_lines(item, f"{key}.", comments)]
        elif value not in (None, "", []) or (name == "fail_on" and value == []):
            comment = f"  # {comments[key]}" if key in comments else ""
            yield f"{_key(name)} = {_value(value)}{comment}"
    yield from nested


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _value(name)


def _value(value: object) -> str:
    """A value as TOML, which is its JSON with unprintable characters escaped."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)
