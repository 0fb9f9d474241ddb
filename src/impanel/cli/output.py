"""How a review is shown: the options and the printing that several commands share."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from impanel import report
from impanel.cli.idle_flags import warn_of
from impanel.cli.options import bundle, take
from impanel.config import JuryConfig
from impanel.domain.errors import InputError
from impanel.domain.events import Event, Finished, Observer, Seated, ignore
from impanel.domain.review import Review
from impanel.report.events_file import EventsFile
from impanel.report.options import is_terminal
from impanel.report.progress import LineWriter, progress_line, warnings_only

_FILE = click.Path(dir_okay=False, path_type=Path)
_OPTIONS = (
    click.option(
        "--format",
        type=click.Choice(report.FORMATS),
        metavar="NAME",
        help=f"{', '.join(report.FORMATS)}. Default: terminal, or markdown when piped.",
    ),
    click.option("-o", "--output", type=_FILE, help="Write the report to this file."),
    click.option(
        "--transcript/--no-transcript",
        default=None,
        help="Show what each juror said instead of the findings.",
    ),
    click.option("--verbose", is_flag=True, help="Show the findings, then the transcript."),
    click.option("--live", is_flag=True, help="Print each statement as it is made."),
    click.option(
        "--theater/--no-theater", default=None, help="Show what each juror says in the live view."
    ),
    click.option(
        "--theater-style",
        type=click.Choice(report.THEATER_STYLES),
        help="pixel adds portraits to it.",
    ),
    click.option("--no-attribution", is_flag=True, help="Leave out the footer naming the jurors."),
    click.option("--suggest-patches", is_flag=True, help="Add the suggested fixes as a patch."),
    click.option("--patches-out", type=_FILE, help="Write that patch to this file instead."),
    click.option("--metadata-json", type=_FILE, help="Write the run's metadata to this file."),
    click.option("--events-file", type=_FILE, help="Write progress to this file, as NDJSON."),
    click.option("-q", "--quiet", is_flag=True, help="No progress on standard error."),
)


@dataclass(frozen=True)
class OutputFlags:
    format: str | None = None
    output: Path | None = None
    transcript: bool | None = None
    verbose: bool = False
    live: bool = False
    theater: bool | None = None
    theater_style: str | None = None
    no_attribution: bool = False
    suggest_patches: bool = False
    patches_out: Path | None = None
    metadata_json: Path | None = None
    events_file: Path | None = None
    quiet: bool = False

    @property
    def files(self) -> list[Path]:
        named = (self.output, self.patches_out, self.metadata_json, self.events_file)
        return [file for file in named if file]

    @property
    def stdout_is_for_people(self) -> bool:
        """Whether more may be printed there, without spoiling a report that a program reads."""
        return self.output is not None or self.format in (None, "terminal", "markdown")

    def lines(self) -> Observer:
        """An observer that prints progress as plain lines on standard error."""
        return LineWriter(sys.stderr, warnings_only if self.quiet else progress_line)

    def check(self) -> None:
        """Find out before anything is paid for that a file cannot be written."""
        for file in filter(None, (self.output, self.patches_out, self.metadata_json)):
            target = file if file.exists() else file.parent
            if not (file.exists() or file.parent.is_dir()) or not os.access(target, os.W_OK):
                raise InputError(f"cannot write {file}: its folder is missing or read-only")

    def watch(self, config: JuryConfig) -> AbstractContextManager[Observer]:
        theater = (config.theater or self.theater_style) if self.theater is None else self.theater
        return report.watch(
            quiet=self.quiet,
            live=self.live,
            theater=(self.theater_style or config.theater_style) if theater else None,
            events_file=self.events_file,
            out=sys.stdout if self.stdout_is_for_people else sys.stderr,
        )

    @contextmanager
    def display(self, config: Callable[[], JuryConfig]) -> Iterator[Observer]:
        """An observer that shows a review's progress and, once it has finished, its report.

        The live view starts when the jurors are seated, after the settings and any question.
        """
        view = lines = self.lines()
        record: Observer = ignore
        with ExitStack() as files, ExitStack() as live:

            def observe(event: Event) -> None:
                nonlocal view
                if isinstance(event, Seated):
                    view = live.enter_context(replace(self, events_file=None).watch(config()))
                view(event)
                record(event)
                if isinstance(event, Finished):
                    live.close()
                    view = lines
                    self.show(event.review, config())

            if self.events_file:
                record = files.enter_context(EventsFile(self.events_file, lines))
            yield observe

    def options(self, config: JuryConfig) -> report.Options:
        transcript = config.transcript if self.transcript is None else self.transcript
        detail = report.Detail.TRANSCRIPT if transcript else report.Detail.SUMMARY
        return report.Options(
            detail=report.Detail.BOTH if self.verbose else detail,
            attribution=config.output.attribution and not self.no_attribution,
            patches=self.suggest_patches and self.patches_out is None,
        )

    def print(self, text: str) -> None:
        """Write text where a report would go."""
        if self.output:
            _write(self.output, text)
            return
        with suppress(BrokenPipeError):  # as with `| head`: the exit code still holds
            click.echo(text.encode(errors="replace"), nl=False)

    def show(self, review: Review, config: JuryConfig) -> None:
        options = self.options(config)
        if self.output:
            self.print(report.render(review, self.format or "markdown", options))
        else:
            format = self.format or ("terminal" if is_terminal(sys.stdout) else "markdown")
            self.print(report.render(review, format, options.fitted(sys.stdout)))
        if self.patches_out:
            _write(self.patches_out, report.patches(review))
        if self.metadata_json:
            _write(self.metadata_json, report.to_json(report.metadata(review)))


def _write(file: Path, text: str) -> None:
    try:
        file.write_bytes(text.encode(errors="replace"))
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None


def _checked(given: dict[str, Any]) -> OutputFlags:
    output = take(OutputFlags, given)
    output.check()
    if output.format in report.FINDINGS_ONLY:
        patches = [] if output.patches_out else ["--suggest-patches"]
        warn_of(["--transcript", "--verbose", *patches], f"on the format {output.format}")
    return output


output_options = bundle("output", _OPTIONS, _checked)
