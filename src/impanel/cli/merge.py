"""impanel merge"""

import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import click

from impanel.cli.settings import warn
from impanel.domain.errors import InputError
from impanel.domain.findings import Finding
from impanel.domain.text import decode
from impanel.jury.merging.review_files import MAX_FILE_BYTES, merge_reviews, read_review
from impanel.report import Options, merged
from impanel.report.json_report import check_if_report
from impanel.report.options import is_terminal

_STDIN = "-"


@click.command("merge")
@click.argument(
    "files", nargs=-1, required=True, metavar="FILE...", type=click.Path(allow_dash=True)
)
@click.option(
    "--format",
    type=click.Choice(["json", "terminal", "markdown"]),
    help="Default: terminal, or json when piped.",
)
def command(files: tuple[str, ...], format: str | None) -> None:
    """Merge several reviewers' findings into one list, without asking any model.

    Each FILE (- for standard input) is one reviewer's JSON list of findings, of which only
    "claim" is required, or an impanel JSON report, SARIF or rdjson.
    """
    reviews = {name: _read(file, name) for name, file in _by_reviewer(files).items()}
    cases = merge_reviews(reviews)
    format = format or ("terminal" if is_terminal(sys.stdout) else "json")
    text = merged.render(cases, reviews.values(), format, Options().fitted(sys.stdout))
    click.echo(text.encode(errors="replace"), nl=False)


def _by_reviewer(files: Sequence[str]) -> dict[str, str]:
    """The files by reviewer name: a file's stem, or its path where the stem is ambiguous."""
    distinct: dict[Path | None, str] = {}
    for file in files:
        target = None if file == _STDIN else Path(file).absolute()
        if target in distinct:
            warn([f"{file} is given twice, and counts once"])
        distinct.setdefault(target, file)
    stems = {file: Path(file).stem for file in distinct.values()}
    taken = Counter(name for file, stem in stems.items() for name in {file, stem})
    return {stem if taken[stem] == 1 else file: file for file, stem in stems.items()}


def _read(file: str, reviewer: str) -> list[Finding]:
    try:
        with click.open_file(file, "rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        findings = read_review(data, reviewer, Path.cwd().as_posix())
        check_if_report(decode(data))  # other files are read leniently; ours must be understood
        return findings
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot read {file}: {error}") from None
