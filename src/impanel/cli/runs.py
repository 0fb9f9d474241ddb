"""impanel runs"""

import time
from datetime import datetime
from pathlib import Path

import click

from impanel.cli.idle_flags import WATCHING, warn_of
from impanel.cli.jury_flags import cache_dir_option
from impanel.cli.output import OutputFlags, output_options
from impanel.config import JuryConfig
from impanel.domain.errors import InputError
from impanel.domain.text import count, printable
from impanel.journal import Journal, RunRow
from impanel.pipeline.history import stored_review
from impanel.report import to_json

_DAY = 86_400


@click.group("runs")
def command() -> None:
    """List, show or prune past runs."""


@command.command("list")
@click.option("--limit", type=click.IntRange(min=1), default=20, metavar="N", help="Default: 20.")
@click.option("--format", type=click.Choice(["text", "json"]), default="text")
@cache_dir_option
def list_runs(limit: int, format: str, cache_dir: Path | None) -> None:
    """The latest runs, with what each has cost."""
    with Journal.open(cache_dir) as journal:
        rows, total = journal.runs(limit=limit), journal.total()
    if format == "json":
        click.echo(to_json([_as_json(row) for row in rows]), nl=False)
        return
    for row in rows:
        state = row.verdict or "unfinished"
        where = printable(f"{row.label} in {Path(row.root).name}" if row.root else row.label)
        click.echo(f"{row.id}  {_started(row):%Y-%m-%d %H:%M}  {state:17}  ${row.usd:.4f}  {where}")
    click.echo(f"All runs have cost ${total:.4f}." if rows else "No runs yet.", err=True)


@command.command()
@click.argument("run", required=False)
@output_options
@cache_dir_option
def show(run: str | None, output: OutputFlags, cache_dir: Path | None) -> None:
    """Print the report of RUN, by default this repository's latest, in any format.

    For a fix, print its evidence.
    """
    warn_of(WATCHING, "here: `impanel replay` plays a run again")
    with Journal.open(cache_dir) as journal:
        if run and (row := journal.find(run)).is_fix:
            _show_fix(journal, row, output)
            return
        review = stored_review(journal, run, Path.cwd())
    output.show(review, JuryConfig())


@command.command()
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(min=0),
    default=30,
    metavar="DAYS",
    help="Default: 30. 0 prunes every run.",
)
@cache_dir_option
def prune(days: float, cache_dir: Path | None) -> None:
    """Forget old runs, with their reports and answers. Their cost still counts in the total."""
    with Journal.open(cache_dir) as journal:
        click.echo(f"Pruned {count(journal.prune(time.time() - days * _DAY), 'run')}.")


def _show_fix(journal: Journal, row: RunRow, output: OutputFlags) -> None:
    from impanel.fix import stored_fix
    from impanel.fix.wording import in_full

    if output.format not in (None, "terminal", "markdown", "json"):
        raise InputError(f"run {row.id} is a fix, whose evidence has no format {output.format}")
    evidence = stored_fix(journal, row.id, Path.cwd())
    output.print(in_full(evidence, "json" if output.format == "json" else "text"))


def _started(row: RunRow) -> datetime:
    return datetime.fromtimestamp(row.started).astimezone()


def _as_json(row: RunRow) -> dict[str, object]:
    return {
        "run_id": row.id,
        "started_at": _started(row).isoformat(timespec="seconds"),
        "subject": row.label,
        "repository": row.root,
        "finished": row.finished,
        "verdict": row.verdict,
        "usd": float(row.usd),
    }
