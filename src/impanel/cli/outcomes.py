"""impanel outcomes report"""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from impanel.cli.forge_flags import repo_option
from impanel.cli.settings import config_option, current_settings, warn
from impanel.config import MergeBase
from impanel.domain.text import count, printable
from impanel.forges import find_forge
from impanel.git import Repository
from impanel.pulls.change import default_tree
from impanel.pulls.statistics import past_pulls, tally
from impanel.report import to_json


def _date(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    try:
        moment = None if text is None else datetime.fromisoformat(text.strip())
    except ValueError:
        raise click.BadParameter(f"{text!r} is not a date such as 2026-01-31") from None
    return moment and (moment if moment.tzinfo else moment.replace(tzinfo=UTC))


@click.group("outcomes")
def command() -> None:
    """Report what became of pull requests and findings."""


@command.command()
@repo_option
@click.option("--since", metavar="DATE", callback=_date, help="Only those opened since then.")
@config_option
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text")
def report(repo: str | None, since: datetime | None, config_file: Path | None, style: str) -> None:
    """Count the pull requests by outcome and intent, and each juror's findings by outcome."""
    notes: dict[str, None] = {}
    checkout = Repository.containing(Path.cwd())
    with find_forge(repo, checkout=checkout) as forge:
        policy = current_settings(config_file, needs_agents=False).intent_policy
        if not policy.source and (tree := default_tree(forge, checkout, notes.setdefault)):
            policy = current_settings(
                config_file, base=MergeBase(tree), needs_agents=False
            ).intent_policy
        figures = tally(list(past_pulls(forge, policy, since, notes.setdefault)))
    warn([*policy.errors, *notes])
    if style == "json":
        click.echo(to_json({"repository": forge.repository, **figures}), nl=False)
    else:
        click.echo(printable("\n".join(_lines(forge.repository, figures))))


def _lines(repository: str, it: Mapping[str, Any]) -> Iterator[str]:
    def listed(counts: Mapping[str, Any], *names: str) -> str:
        return ", ".join(f"{counts[name]} {name}" for name in names or counts)

    attempted = it["attempted_weight"]
    weights = f"{it['accepted_weight']} of {attempted}, " if attempted else ""
    rows = {
        "Outcomes": listed(it, "accepted", "rejected", "pending"),
        "Attribution": listed(it["attribution"]),
        "Coverage": f"{_percent(it['coverage'])} are mapped",
        "Acceptance": f"{_percent(it['acceptance'])} of those that are decided",
        "Weighted acceptance": f"{_percent(it['weighted_acceptance'])} "
        f"({weights}at a coverage of {_percent(it['coverage'])})",
        "Unique roots": f"{it['unique_roots']}, {it['accepted_roots']} with accepted work",
        "Reviewed by the jury": it["reviewed"],
    }
    yield f"{repository}: {count(it['total'], 'pull request')}"
    yield from (f"  {name:<21} {value}" for name, value in rows.items())
    if it["jurors"]:
        width = max(len("Juror"), *map(len, it["jurors"]))
        yield f"\n  {'Juror':<{width}}  Raised  Fixed  Dismissed  Open      Cost"
        for name, row in it["jurors"].items():
            cost = "unknown" if row["usd"] is None else f"${row['usd']:.4f}"
            numbers = f"{row['raised']:>6}  {row['fixed']:>5}  {row['dismissed']:>9}"
            yield f"  {name:<{width}}  {numbers}  {row['open']:>4}  {cost:>8}"


def _percent(ratio: float | None) -> str:
    return "none" if ratio is None else f"{ratio:.0%}"
