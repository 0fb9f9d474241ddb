"""Reading one jury.toml, and the hash of what it says."""

import copy
import hashlib
import json
import re
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any

from impanel.config.agent import AgentSpec
from impanel.config.keys import keys_of
from impanel.config.model import ContextConfig, DiffConfig, JuryConfig
from impanel.config.parsing import first_chair, parse
from impanel.domain.errors import ConfigError
from impanel.domain.text import read_settings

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


def parse_toml(text: str, name: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        hint = "".join(f"; {words}" for sign, words in _PASTED.items() if re.search(sign, text))
        raise ConfigError(f"{name} is not valid TOML: {error}{hint}") from None
    except RecursionError:
        raise ConfigError(f"{name} is nested too deeply") from None


def load_raw_config(path: str | Path | None = None) -> dict[str, Any]:
    """With no path, `./jury.toml`, else `DEFAULT_CONFIG`. A named file must exist."""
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
    """Without `validate`, only a value that cannot be read at all is an error."""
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
    """Detection adds no name or vendor that the file has, not even one that it disables."""
    return not any(a.name == found.name or a.company == found.company for a in config.agents)


def as_plain(value: Any, *, hashed_only: bool = False) -> Any:
    """Resolved settings as JSON values, under the names that the file uses."""
    if is_dataclass(value):
        return {
            key.name: as_plain(getattr(value, name), hashed_only=hashed_only)
            for name, key in keys_of(value).items()
            if key.hashed or not hashed_only
        }
    if hasattr(value, "model_dump"):
        return as_plain(value.model_dump())
    if isinstance(value, Mapping):
        return {name: as_plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item, hashed_only=hashed_only) for item in value]
    return value if isinstance(value, str | int | None) else float(value)


def config_hash(config: JuryConfig) -> str:
    """Changes with everything that changes how a run is conducted, and with nothing else."""
    conduct = as_plain(config, hashed_only=True) | {"required_vendors": config.required_vendors}
    return hashlib.sha256(json.dumps(conduct, sort_keys=True).encode()).hexdigest()
