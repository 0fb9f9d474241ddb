"""Watching a run: one observer for progress, live statements and the events file."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TextIO

from impanel.domain.events import CallEnded, CallStarted, Event, Finished, Observer, Seated
from impanel.domain.review import Review, SeatKind, Statement
from impanel.report import markdown
from impanel.report.events_file import EventsFile
from impanel.report.options import Options, is_terminal
from impanel.report.progress import LineWriter, progress_line, warnings_only

THEATER_STYLES = ("flat", "pixel")


@contextmanager
def watch(
    *,
    quiet: bool = False,
    live: bool = False,
    theater: str | None = None,
    events_file: Path | None = None,
    out: TextIO | None = None,
    err: TextIO | None = None,
) -> Iterator[Observer]:
    """Yield the observer that shows a run. Leave the block before printing the report.

    Progress goes to `err`, and `live` statements to `out`. `theater` is one of THEATER_STYLES;
    without a terminal, it falls back to statements on `err`.
    """
    out, err = out or sys.stdout, err or sys.stderr
    with ExitStack() as stack:
        observers: list[Observer] = []
        # A redrawn table and a stream of statements cannot share one screen.
        can_draw = is_terminal(err) and not (live and is_terminal(out))
        if can_draw and (theater or not quiet):
            from impanel.report.board import LiveBoard

            observers.append(stack.enter_context(LiveBoard(err, theater)))
        else:
            observers.append(LineWriter(err, warnings_only if quiet else progress_line))
        if live or (theater and not can_draw and not quiet):
            observers.append(_transcript(out if live else err))
        if events_file:
            observers.append(stack.enter_context(EventsFile(events_file, observers[0])))

        def observe(event: Event) -> None:
            for observer in observers:
                observer(event)

        yield observe


def _transcript(stream: TextIO) -> Observer:
    styled, options = is_terminal(stream), Options().fitted(stream)

    def describe(event: Event) -> str:
        if isinstance(event, Seated) and any(s.kind is SeatKind.SCRIPTED for s in event.seats):
            return "This panel has scripted jurors, and no model speaks for them.\n"
        if not isinstance(event, Statement):
            return ""
        if styled:
            from impanel.report import terminal

            return terminal.statement(event, options)
        return f"{markdown.statement(event)}\n"

    return LineWriter(stream, describe)


def replay(review: Review, observe: Observer, pause: float) -> None:
    """Send the events of a finished review again, with `pause` seconds for each statement."""
    seats = tuple(ballot.seat for ballot in review.ballots)
    conduct, label = review.conduct, review.subject.label
    observe(Seated(review.run_id, seats, len(review.coverage), conduct.shards, label, conduct))
    calls = list(review.calls)
    for entry in review.transcript:
        own = [call for call in calls if (call.juror, call.phase) == (entry.juror, entry.phase)]
        calls = [call for call in calls if call not in own]
        for call in own:
            observe(CallStarted(call.juror, call.phase))
        time.sleep(pause)
        for call in own:
            observe(CallEnded(replace(call, reused=True)))
        observe(entry)
    observe(Finished(review))
