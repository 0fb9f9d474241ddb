"""`impanel context`: the code that a reviewer needs beside a change."""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from impanel.cli.settings import config_option, warn
from impanel.cli.source import ChangeFlags, source_options
from impanel.context.fragments import Fragment, in_reading_order
from impanel.domain.text import count, printable
from impanel.pipeline.context_lookup import context_json, look_up_context, total_tokens


@click.command("context")
@source_options
@click.option(
    "--budget",
    type=click.IntRange(min=0),
    metavar="TOKENS",
    help="The most to show, at four bytes a token.  "
    "[default: jury.context.budget, or 1500 to 8000 by the size of the change]",
)
@click.option(
    "--format", "format_", type=click.Choice(["text", "json"]), default="text", show_default=True
)
@config_option
def command(
    source: ChangeFlags, budget: int | None, format_: str, config_file: Path | None
) -> None:
    """Show the code that a reviewer needs beside a change, file by file.

    That is the callers, twins, definitions and tests that the diff leaves out. No model is asked
    and nothing is run, so the output can be piped into any other agent.
    """
    found, budget = look_up_context(source.read, budget, config_file, warn)
    if format_ == "json":
        click.echo(json.dumps(context_json(found, budget), indent=2))
        return
    show = _for_terminal if sys.stdout.isatty() else _plain
    for name in found.undefined:
        click.echo(f"{printable(str(name))}\n")
    for fragment in in_reading_order(found.fragments):
        click.echo("\n".join(show(fragment)) + "\n", color=False if os.getenv("NO_COLOR") else None)
    warn(f"skipped {what}" for what in found.skipped)
    tokens = f"{total_tokens(found)} of {budget} tokens"
    click.echo(f"{count(len(found.fragments), 'fragment')}, {tokens}", err=True)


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
