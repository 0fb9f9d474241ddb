"""impanel publish"""

from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import click

from impanel.cli.forge_flags import ForgeFlags, publish_options
from impanel.cli.forge_work import open_target, show_plan
from impanel.cli.output import OutputFlags
from impanel.cli.settings import TerminalSettings, config_option, warn
from impanel.domain.text import decode, printable
from impanel.pulls.review import publish
from impanel.report import read_report
from impanel.report.json_report import MAX_REPORT_BYTES


@click.command("publish")
@click.argument("report", type=click.File("rb"))
@publish_options
@config_option
@click.option(
    "--ci", is_flag=True, help="Exit 1 if a finding blocks, 3 if the head is not wholly reviewed."
)
@click.pass_context
def command(
    ctx: click.Context,
    report: BinaryIO,
    forge_flags: ForgeFlags,
    config_file: Path | None,
    ci: bool,
) -> None:
    """Post REPORT, written by `impanel review --format json`, without asking any model.

    By default the summary and the inline comments go to the pull request that the report names.
    """
    flags, review = forge_flags, read_report(decode(report.read(MAX_REPORT_BYTES + 1)))
    if flags.post_progress:
        raise click.UsageError("--post-progress is for a review that is still running")
    is_issue = review.conduct.mode == "issue"
    if (flags.pr if is_issue else flags.issue) is not None:
        raise click.UsageError(f"the report is of {'an issue' if is_issue else 'a change'}")
    if is_issue:
        flags = replace(flags, issue=flags.issue or review.subject.url or "")
    else:
        flags = replace(flags, pr=flags.pr or review.subject.url)
    if not (flags.post_summary or flags.post_inline or flags.post_marker):
        flags = replace(flags, post_summary=True, post_inline=True)
    review = replace(review, conduct=replace(review.conduct, ci=ci or review.conduct.ci))
    settings = TerminalSettings(config_file, needs_agents=False)
    with open_target(flags, OutputFlags()) as target:
        result = publish(target, review, settings, lambda text: warn([text]))
    if flags.dry_run:
        show_plan(result, OutputFlags())
    elif result.posts:
        verdict = result.review.outcome.verdict
        click.echo(printable(f"Posted {verdict} to {target.forge.repository}#{target.number}."))
    ctx.exit(result.exit_code if ci else 0)
