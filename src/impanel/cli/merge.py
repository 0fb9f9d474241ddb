"""impanel merge"""

import sys
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click

from impanel import report
from impanel.config import JuryConfig
from impanel.domain.errors import InputError
from impanel.domain.findings import Case, Finding
from impanel.domain.text import count, decode, printable
from impanel.jury import judge, open_cases
from impanel.jury.merging.reading import MAX_FILE_BYTES, read_review
from impanel.report import wording
from impanel.report.escaping import one_line
from impanel.report.options import is_terminal
from impanel.report.reading import is_report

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
    reviews = {name: _read(file, name) for name, file in _named(files).items()}
    cases = _merge(reviews)
    format = format or ("terminal" if is_terminal(sys.stdout) else "json")
    if format == "json":
        text = report.to_json({"consensus": report.consensus(cases)})
    else:
        most_agreed = sorted(cases, key=lambda case: -case.agreement)
        view = _terminal if format == "terminal" else _markdown
        text = view(_headline(cases, len(reviews)), most_agreed)
    click.echo(text.encode(errors="replace"), nl=False)


def _named(files: Sequence[str]) -> dict[str, str]:
    """A reviewer is called by its file's stem, or by its path where that would be ambiguous."""
    distinct: dict[Path | None, str] = {}
    for file in files:
        target = None if file == _STDIN else Path(file).absolute()
        if target in distinct:
            click.echo(f"warning: {printable(file)} is given twice, and counts once", err=True)
        distinct.setdefault(target, file)
    stems = {file: Path(file).stem for file in distinct.values()}
    taken = Counter(name for file, stem in stems.items() for name in {file, stem})
    return {stem if taken[stem] == 1 else file: file for file, stem in stems.items()}


def _read(file: str, reviewer: str) -> list[Finding]:
    try:
        with click.open_file(file, "rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        findings = read_review(data, reviewer, Path.cwd().as_posix())
        if is_report(text := decode(data)):
            report.read_report(text)  # other files are read leniently; ours must be understood
        return findings
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot read {file}: {error}") from None


def _merge(reviews: Mapping[str, Sequence[Finding]]) -> list[Case]:
    """A tool is an ordinary reviewer here, so its rules are hidden while its findings are heard."""
    given = defaultdict(list)
    for findings in reviews.values():
        for finding in findings:
            given[replace(finding, rule="")].append(finding)
    config, cases = JuryConfig(), []
    for case in open_cases(list(given)):
        members = tuple(member for heard in case.findings for member in given[heard])
        judged = judge(case, config, reviews.keys())
        cases.append(replace(judged, representative=members[0], findings=members))
    return cases


def _headline(cases: Sequence[Case], reviewers: int) -> str:
    given = count(sum(len(case.findings) for case in cases), "finding")
    agreed = sum(case.agreement > 1 for case in cases)
    merged = f"{len(cases)} after merging, {agreed} raised by two or more"
    return f"{given} from {count(reviewers, 'reviewer')}: {merged}"


def _standing(case: Case) -> str:
    facts = (wording.location(case.representative), f"raised by {', '.join(case.reviewers)}")
    return " · ".join(filter(None, facts))


def _other_wordings(case: Case) -> list[Finding]:
    return [found for found in case.findings if found.claim != case.representative.claim]


def _terminal(headline: str, cases: Sequence[Case]) -> str:
    from rich.text import Text

    from impanel.report.terminal import Page

    page = Page(report.Options().fitted(sys.stdout))
    page.prose(Text(headline, "bold"))
    for case in cases:
        claim = Text(one_line(case.representative.claim), "bold")
        page.gap()
        page.prose(Text.assemble(f"{case.severity}[{case.id}]: ", claim))
        page.prose(Text(one_line(_standing(case)), "cyan"), "  ")
        for found in _other_wordings(case):
            page.prose(Text(one_line(f"{found.reviewer}: {found.claim}"), "dim"), "  • ")
    return page.text()


def _markdown(headline: str, cases: Sequence[Case]) -> str:
    lines = [f"# {headline}"]
    for case in cases:
        claim = report.escape(case.representative.claim)
        lines += ["", f"- {case.id} **{case.severity}**: {claim}"]
        others = (f"{found.reviewer}: {found.claim}" for found in _other_wordings(case))
        lines += [f"  - {report.escape(text)}" for text in (_standing(case), *others)]
    return "\n".join(lines) + "\n"
