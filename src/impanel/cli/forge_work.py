"""Work on a forge at the command line, for `review`, `comment` and `publish`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from impanel.change import Change
from impanel.cli.forge_flags import ForgeFlags
from impanel.cli.output import OutputFlags
from impanel.cli.reviewing import run
from impanel.cli.settings import seated_config, warn
from impanel.config import MergeBase, Settings
from impanel.domain.errors import ExitCode
from impanel.domain.events import Event, Notice
from impanel.domain.text import printable
from impanel.forges import Forge, PullRequest, ci_event, locate
from impanel.git import Repository
from impanel.governance import Candidate, RepositoryContext
from impanel.pipeline.options import RunOptions
from impanel.pipeline.resolve import ResolvedConfig, merge_base_of
from impanel.pulls.change import read_pull
from impanel.pulls.intent import intent_candidates
from impanel.pulls.issue import review_issue
from impanel.pulls.load import load_pull
from impanel.pulls.options import Delivery, Errand
from impanel.pulls.plan import PostOptions
from impanel.pulls.review import review_pull

Load = Callable[[MergeBase | None], Settings]

_NOT_FOR_ISSUES = ("--post-inline", "--post-marker", "--label", "--incremental")


def named_by(flags: ForgeFlags) -> tuple[Forge, int]:
    if flags.pr is not None and flags.issue is not None:
        raise click.UsageError("give either --pr or --issue")
    is_issue = flags.issue is not None
    if not is_issue and flags.pr is None and ci_event().pull is None:
        raise click.UsageError(f"{[*flags.given, 'this command'][0]} needs --pr or --issue")
    item, here = flags.issue if is_issue else flags.pr, Repository.containing(Path.cwd())
    return locate(item, flags.repo, checkout=here, issue=is_issue)


def errand_for(flags: ForgeFlags, load: Load, options: RunOptions, output: OutputFlags) -> Errand:
    def tell(event: Event) -> None:
        if isinstance(event, Notice) and event.warning:
            warn([event.text])
        elif isinstance(event, Notice) and not output.quiet:
            click.echo(printable(event.text), err=True)

    return Errand(
        load=load,
        detect=seated_config,
        options=options,
        posting=posting_of(flags, output),
        incremental=flags.incremental,
        checkout=Repository.containing(Path.cwd()),
        observe=tell,
        watch=output.watch,
        show=output.show,
        run=run,
    )


def posting_of(flags: ForgeFlags, output: OutputFlags) -> PostOptions:
    posting = PostOptions(
        summary=flags.post_summary,
        inline=flags.post_inline,
        progress=flags.post_progress,
        phased=flags.post_mode == "phased"
        if flags.post_mode
        else output.live and flags.post_summary,
        marker=flags.post_marker,
        labels=flags.label,
        dry_run=flags.dry_run,
        attribution=not output.no_attribution,
    )
    if posting.dry_run and not posting.any:
        posting = replace(posting, summary=True, inline=flags.issue is None)
    if posting.phased and not posting.reports:
        raise click.UsageError("--post-mode goes with --post")
    return posting


def review_on_forge(
    flags: ForgeFlags, load: Load, options: RunOptions, output: OutputFlags
) -> ExitCode:
    errand = errand_for(flags, load, options, output)
    if flags.issue is not None:
        depth = [f"--{key}" for key in ("rounds", "verify") if key in options.overrides]
        if misplaced := [it for it in flags.given if it in _NOT_FOR_ISSUES]:
            raise click.UsageError(f"{misplaced[0]} is for a pull request, not for --issue")
        warn(f"{flag} has no effect: an issue is neither debated nor verified" for flag in depth)
    forge, number = named_by(flags)
    with forge:
        if flags.issue is not None:
            delivery = review_issue(forge, number, errand)
        else:
            event = ci_event()
            queued = event.queued_commit if event.pull == number else ""
            delivery = review_pull(forge, number, replace(errand, queued_commit=queued))
    if flags.dry_run:
        show_plan(delivery, output)
    if delivery.failure:
        again = f"`impanel --resume {delivery.review.run_id}` posts it without asking any model"
        click.echo(printable(f"error: the review was not posted: {delivery.failure}"), err=True)
        click.echo(f"It is stored, and {again}.", err=True)
    return delivery.exit_code


def to_estimate(
    flags: ForgeFlags, load: Load, options: RunOptions, output: OutputFlags
) -> tuple[Change, ResolvedConfig]:
    if flags.issue is not None:
        raise click.UsageError("--estimate is for a change, not for --issue")
    errand = replace(errand_for(flags, load, options, output), posting=PostOptions())
    forge, number = named_by(flags)
    with forge:
        docket = load_pull(forge, number, errand)
    return (flags.incremental and docket.increment()) or (docket.change, docket.terms)


def linked_work(flags: ForgeFlags) -> tuple[MergeBase | None, list[Candidate], RepositoryContext]:
    """What a review of that pull request or issue would be governed by."""
    forge, number = named_by(flags)
    with forge:
        item = forge.pull(number) if flags.issue is None else forge.issue(number)
        candidates = intent_candidates(forge, item, lambda note: warn([note]))
        base = None
        if isinstance(item, PullRequest):
            base = merge_base_of(read_pull(forge, item, checkout=Repository.containing(Path.cwd())))
    paths = tuple(base.changed) if base else ()
    return base, candidates, RepositoryContext(org=forge.repository.partition("/")[0], paths=paths)


def show_plan(delivery: Delivery, output: OutputFlags) -> None:
    """On standard error where standard output holds a report that a program reads."""
    for_people = output.output is not None or output.format in (None, "terminal", "markdown")
    steps = list(delivery.plan.describe()) or ["Would post nothing."]
    click.echo(printable("\n".join(f"\n{step}" for step in steps)), err=not for_people)
