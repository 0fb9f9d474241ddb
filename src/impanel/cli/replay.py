"""impanel replay"""

import sys
from dataclasses import replace
from pathlib import Path

import click

from impanel.cli.jury_flags import cache_dir_option
from impanel.cli.output import OutputFlags, output_options
from impanel.config import JuryConfig
from impanel.domain.errors import InputError
from impanel.domain.text import decode
from impanel.journal import Journal
from impanel.jury.verdict import recounted
from impanel.pipeline.history import stored_review
from impanel.report import read_report
from impanel.report.watching import replay

_PAUSE = 0.6


@click.command("replay")
@click.argument("run", required=False)
@click.option(
    "--decision",
    type=click.Choice(["chair", "vote"], case_sensitive=False),
    help="vote counts the stored ballots instead of taking the chair's word.",
)
@output_options
@cache_dir_option
def command(
    run: str | None, decision: str | None, output: OutputFlags, cache_dir: Path | None
) -> None:
    """Play a past run again, step by step, without asking any model.

    RUN is a run's id or a JSON report; by default, this repository's latest run.
    """
    if run and Path(run).is_file():
        try:
            review = read_report(decode(Path(run).read_bytes()))
        except OSError as error:
            raise InputError(f"cannot read {run}: {error.strerror}") from None
    else:
        with Journal.open(cache_dir) as journal:
            review = stored_review(journal, run, Path.cwd())
    review = recounted(review, decision) if decision else review
    live = output.live or not (output.theater or output.theater_style)
    with replace(output, live=live).watch(JuryConfig()) as observe:
        replay(review, observe, _PAUSE if sys.stderr.isatty() else 0)
    output.show(review, JuryConfig())
