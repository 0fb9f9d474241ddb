"""impanel replay"""

import sys
import time
from dataclasses import replace
from pathlib import Path

import click

from impanel.cli.jury_flags import cache_dir_option
from impanel.cli.output import OutputFlags, output_options
from impanel.config import JuryConfig
from impanel.domain.errors import InputError
from impanel.domain.events import CallEnded, CallStarted, Finished, Observer, Seated
from impanel.domain.review import Review
from impanel.domain.text import decode
from impanel.journal import Journal
from impanel.pipeline.history import decided_by, stored_review
from impanel.report import read_report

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
    review = decided_by(review, decision) if decision else review
    live = output.live or not (output.theater or output.theater_style)
    with replace(output, live=live).watch(JuryConfig()) as observe:
        _play(review, observe, _PAUSE if sys.stderr.isatty() else 0)
    output.show(review, JuryConfig())


def _play(review: Review, observe: Observer, pause: float) -> None:
    seats = tuple(ballot.seat for ballot in review.ballots)
    conduct, label = review.conduct, review.subject.label
    observe(Seated(review.run_id, seats, len(review.coverage), conduct.shards, label, conduct))
    calls = list(review.calls)
    for said in review.transcript:
        own = [call for call in calls if (call.juror, call.phase) == (said.juror, said.phase)]
        calls = [call for call in calls if call not in own]
        for call in own:
            observe(CallStarted(call.juror, call.phase))
        time.sleep(pause)
        for call in own:
            observe(CallEnded(replace(call, reused=True)))
        observe(said)
    observe(Finished(review))
