"""`impanel context`: the code that a reviewer needs beside a change."""

import json
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import click

from impanel.change import path_filter, redact, redact_file, select
from impanel.cli.settings import config_option, warn
from impanel.cli.source import ChangeFlags, source_options
from impanel.config import ConfigError, ContextConfig, DiffConfig
from impanel.config.files import SettingsFiles
from impanel.config.settings import read_configs
from impanel.config.trust import require_trust
from impanel.context import Context, Fragment, gather
from impanel.domain.errors import ShallowError
from impanel.domain.text import count, printable

_FIELDS = ("path", "start_line", "end_line", "text", "strategy", "reason", "relevance", "depth")


@click.command("context")
@source_options
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    metavar="TOKENS",
    help="The most to show, at four bytes a token.  [default: jury.context.budget, or 8000]",
)
@click.option(
    "--format", "format_", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@config_option
def command(
    source: ChangeFlags, budget: int | None, format_: str, config_file: Path | None
) -> None:
    """Show the code that a reviewer needs beside a change, best first.

    That is the callers, twins, definitions and tests that the diff leaves out. No model is asked
    and nothing is run, so the output can be piped into any other agent.
    """
    found, budget = look_up(source, budget, config_file)
    if format_ == "json":
        click.echo(json.dumps(as_json(found, budget), indent=2))
        return
    show = _for_terminal if sys.stdout.isatty() else _plain
    for fragment in found.fragments:
        click.echo("\n".join(show(fragment)) + "\n", color=False if os.getenv("NO_COLOR") else None)
    warn(f"skipped {what}" for what in found.skipped)
    tokens = f"{_tokens(found)} of {budget} tokens"
    click.echo(f"{count(len(found.fragments), 'fragment')}, {tokens}", err=True)


def look_up(
    source: ChangeFlags, budget: int | None, config_file: Path | None
) -> tuple[Context, int]:
    """The context, and the budget that held: by default, that of the settings."""
    settings, limits = _settings(config_file)
    if budget is not None:
        settings = replace(settings, budget=budget)
    return _gather(source, settings, limits), settings.budget


def as_json(found: Context, budget: int) -> dict[str, object]:
    return {
        "fragments": [{name: getattr(it, name) for name in _FIELDS} for it in found.fragments],
        "total_tokens": _tokens(found),
        "budget": budget,
        "skipped": found.skipped,
    }


def _tokens(found: Context) -> int:
    return sum(fragment.token_count for fragment in found.fragments)


def _settings(named: Path | None) -> tuple[ContextConfig, DiffConfig]:
    """Nothing is run or sent, so only turning redaction off takes the user's trust."""
    user, project = read_configs(SettingsFiles(Path.cwd(), None), named, needs_agents=False)
    file = project or user
    if file is None:
        return ContextConfig(), DiffConfig()
    warn(file.warnings)
    settings = file.config.context
    if project and named is None and not settings.redact_secrets:
        try:
            require_trust(project.trust_request(None), None, os.environ)
        except ConfigError:
            warn([f"secrets stay redacted until you trust {project.path}: run `impanel trust`"])
            settings = replace(settings, redact_secrets=True)
    return settings, file.config.diff


def _gather(source: ChangeFlags, settings: ContextConfig, limits: DiffConfig) -> Context:
    try:
        change = source.read()
    except ShallowError as error:
        return Context(skipped=(f"all context: {error}",))
    if change.head is None:
        return Context(skipped=("all context: the diff belongs to no repository at hand",))
    files = select(change, limits).files
    return gather(
        change,
        [redact_file(file) for file in files] if settings.redact_secrets else files,
        settings.budget,
        visible=path_filter(limits, change),
        redact=redact if settings.redact_secrets else None,
    )


def _place(fragment: Fragment) -> str:
    path = printable(fragment.path).replace("\n", "\\n")
    return f"{path}:{fragment.start_line}-{fragment.end_line}"


def _plain(fragment: Fragment) -> Iterator[str]:
    yield f"--- {_place(fragment)} ({fragment.strategy}: {printable(fragment.reason)})"
    yield printable(fragment.text)


def _for_terminal(fragment: Fragment) -> Iterator[str]:
    yield f"{click.style(_place(fragment), bold=True)}  {click.style(fragment.strategy, fg='cyan')}"
    yield click.style(printable(fragment.reason), italic=True)
    width = len(str(fragment.end_line))
    for number, line in enumerate(printable(fragment.text).split("\n"), fragment.start_line):
        yield f"{click.style(f'{number:>{width}} │', dim=True)} {line.expandtabs(4)}"
