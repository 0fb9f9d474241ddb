"""The repository context of a change without a review, for `impanel context` and the MCP tool."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from impanel.change import Change, path_filter, redact, redact_file, select
from impanel.config import ConfigError, JuryConfig
from impanel.config.overriding import override
from impanel.config.settings import read_configs
from impanel.config.settings_files import SettingsFiles
from impanel.config.trust import require_trust
from impanel.context import Context, gather
from impanel.context.gathering import budget_for
from impanel.domain.errors import ShallowError

_FIELDS = ("path", "start_line", "end_line", "text", "strategy", "reason", "relevance", "depth")


def look_up_context(
    read_change: Callable[[], Change],
    budget: int | None,
    config_file: Path | None,
    warn: Callable[[Iterable[str]], None],
) -> tuple[Context, int]:
    """The context of a change, and the budget that applied: by default, that of the settings."""
    config = _load_config(config_file, warn)
    sizing = config.context
    if budget is not None:
        sizing = replace(sizing, budget=budget, budget_explicit=True)
    try:
        change = read_change()
    except ShallowError as error:
        return Context(skipped=(f"all context: {error}",)), budget_for((), sizing)
    files, redacts = select(change, config.diff).files, config.context.redact_secrets
    budget = budget_for(files, sizing)
    if change.head is None:
        return Context(skipped=("all context: the diff belongs to no repository at hand",)), budget
    context = gather(
        change,
        [redact_file(file) for file in files] if redacts else files,
        budget,
        visible=path_filter(config.diff, change),
        redact=redact if redacts else None,
        frugal=not sizing.has_budget,
    )
    return context, budget


def context_json(context: Context, budget: int) -> dict[str, object]:
    return {
        "fragments": [{name: getattr(it, name) for name in _FIELDS} for it in context.fragments],
        "undefined": [each._asdict() for each in context.undefined],
        "total_tokens": total_tokens(context),
        "budget": budget,
        "skipped": context.skipped,
    }


def total_tokens(context: Context) -> int:
    return sum(fragment.token_count for fragment in context.fragments)


def _load_config(named: Path | None, warn: Callable[[Iterable[str]], None]) -> JuryConfig:
    """Read the settings. Nothing is run or sent, so only turning redaction off needs trust."""
    user, project = read_configs(SettingsFiles(Path.cwd(), None), named, needs_agents=False)
    file = project or user
    if file is None:
        return JuryConfig()
    warn(file.warnings)
    if project and named is None and not file.config.context.redact_secrets:
        try:
            require_trust(project.trust_request(None), None, os.environ)
        except ConfigError:
            warn([f"secrets stay redacted until you trust {project.path}: run `impanel trust`"])
            return override(file.config, {"context.redact_secrets": True})
    return file.config
