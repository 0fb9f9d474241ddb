"""impanel policy explain | check"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import click

from impanel.cli.forge_flags import ForgeFlags, issue_option, pr_option, repo_option
from impanel.cli.options import intent_option, label_option, profile_option
from impanel.cli.settings import config_option, current_settings, warn
from impanel.config.checking import check_files
from impanel.domain.text import printable
from impanel.git import Repository
from impanel.governance import (
    Candidate,
    RepositoryContext,
    govern,
)


@click.group("policy")
def command() -> None:
    """Explain or check the safety profile and intent policy."""


@command.command()
@pr_option
@issue_option
@repo_option
@label_option
@intent_option
@click.option(
    "--path", "paths", metavar="PATH", multiple=True, help="A changed file, from the root."
)
@click.option("--org", help="For rules with `when.org`. Default: the owner that CI or git names.")
@click.option(
    "--action",
    type=click.Choice(["review", "fix"]),
    default="review",
    show_default=True,
    help="Whose [action.…] profile applies.",
)
@profile_option
@config_option
@click.option("--format", "style", type=click.Choice(["text", "json"]), default="text")
def explain(
    pr: str | None,
    issue: str | None,
    repo: str | None,
    labels: tuple[str, ...],
    intent_file: str | None,
    paths: tuple[str, ...],
    org: str | None,
    action: str,
    profile: str | None,
    config_file: Path | None,
    style: str,
) -> None:
    """Show what a piece of work would be allowed, and by which rules.

    --label and --path may be repeated.
    """
    base, repository = None, RepositoryContext()
    candidates: list[Candidate] = []
    if (flags := ForgeFlags(pr, issue, repo)).given:
        from impanel.cli.forge_work import linked_work

        base, candidates, repository = linked_work(flags)
    settings = current_settings(config_file, base=base, needs_agents=False)
    org = org or repository.org
    if not org and settings.intent_policy.asks_for_org:
        from impanel.forges.location import owner_of

        org = owner_of(Repository.containing(Path.cwd()), repo)
    governance = govern(
        plan=profile,
        action=settings.action_safety(action),
        project=settings.project_safety,
        global_=settings.global_safety,
        intent=intent_file,
        labels=labels,
        candidates=candidates,
        intent_policy=settings.intent_policy,
        repository=RepositoryContext(org=org, paths=(*repository.paths, *paths)),
    )
    warn(governance.warnings)
    explanation = governance.explanation()
    if style == "json":
        click.echo(json.dumps(explanation, indent=2))
    else:
        click.echo(printable("\n".join(_explanation_lines(explanation))))


def _explanation_lines(explanation: Mapping[str, Any]) -> Iterator[str]:
    intent, policy, profile = (explanation[key] for key in ("intent", "policy", "safety_profile"))
    yield "Intent"
    yield from _rows({key: value for key, value in intent.items() if value not in ("", [], None)})
    yield f"\nPolicy: {explanation['sources']['policy']}"
    yield from _rows(policy | ({"allowed_tools": "all"} if policy["allowed_tools"] is None else {}))
    if explanation["applied_rules"]:
        yield "\nApplied rules"
        yield from _rows({rule["id"]: rule["reason"] for rule in explanation["applied_rules"]})
    if explanation["overrides"]:
        yield "\nOverrides"
    for it in explanation["overrides"]:
        values = f"{_shown(it['effective'])}, not {_shown(it['requested'])}"
        yield f"  {it['rule']}: {it['field']} is {values} ({it['reason']})"
    yield "\nSafety profile"
    open_lists = [key for key in profile if key.startswith("allowed_") and not profile[key]]
    yield from _rows(profile | dict.fromkeys(open_lists, "all"))
    yield f"\nConfig hash: {explanation['config_hash']}"


def _rows(fields: Mapping[str, object]) -> Iterator[str]:
    return (f"  {name:<25} {_shown(value)}" for name, value in fields.items())


def _shown(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


@command.command()
@intent_option
@profile_option
@config_option
def check(intent_file: str | None, profile: str | None, config_file: Path | None) -> None:
    """Validate jury.toml, the intent policy and the files named here. Exit 2 on any error."""
    for valid in check_files(Path.cwd(), config_file, profile, intent_file, warn):
        click.echo(printable(f"ok: {valid}"))
