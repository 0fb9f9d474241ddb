"""impanel comment"""

import shlex
from pathlib import Path

import click

from impanel.cli import review
from impanel.cli.forge_flags import ForgeFlags, pr_option, repo_option
from impanel.cli.forge_work import open_target
from impanel.cli.jury_flags import jury_options
from impanel.cli.output import OutputFlags
from impanel.cli.reviewing import run
from impanel.cli.settings import TerminalSettings, settings_options, warn
from impanel.domain.text import count, printable
from impanel.forges import ci_event
from impanel.pipeline.options import RunOptions
from impanel.pulls.ask import ask_about
from impanel.pulls.commands import (
    Command,
    Verb,
    parse_command,
    record_decision,
    require_write_access,
)

_PASSING_ON = {"ignore_unknown_options": True, "allow_extra_args": True}


@click.command("comment", context_settings=_PASSING_ON)
@click.option("--text", help="The comment. Default: the one that started this CI job.")
@pr_option
@repo_option
@click.option(
    "--author", metavar="LOGIN", help="Who wrote it. Default: as the event says, else the token's."
)
@click.option("--print-args", is_flag=True, help="Print the review's arguments; run nothing.")
@click.option("--no-post", is_flag=True, help="Print the review or the answer; post nothing.")
@click.pass_context
def command(
    ctx: click.Context,
    text: str | None,
    pr: str | None,
    repo: str | None,
    author: str | None,
    print_args: bool,
    no_post: bool,
) -> None:
    """Obey a command in a pull request's comment, if its author has write access.

    \b
      /impanel review [--rounds N]    (also /jury review)
      /impanel dismiss ID REASON
      /impanel override REASON
      /impanel ask QUESTION

    Any further flags are those of `impanel review`.
    """
    event = ci_event()
    if text is None and not event.comment:
        raise click.UsageError("pass the comment with --text")
    order = parse_command(event.comment if text is None else text)
    author = author or event.commenter
    if text is None and not author:  # else it would be obeyed in the name of the token's owner
        raise click.UsageError("the event does not say who wrote the comment; pass --author")
    flags = ForgeFlags(pr=pr, repo=repo, post_summary=not no_post)
    if order.verb is not Verb.REVIEW and print_args:
        raise click.UsageError(f"--print-args is for a review, not for {order.verb}")
    if order.verb in (Verb.APPROVE, Verb.DECLINE):
        raise click.UsageError(f"only a fleet obeys {order.verb}; run `impanel approve` instead")
    if order.verb in (Verb.DISMISS, Verb.OVERRIDE):
        _decide(order, flags, author)
        return
    if author and not print_args:
        with open_target(flags, OutputFlags()) as target:
            require_write_access(target.forge, author)
    if order.verb is Verb.ASK:
        _ask.main(ctx.args, "impanel comment", standalone_mode=False, obj=(order, flags))
        return
    pr = pr or str(event.pull or "")
    arguments = _review_arguments(order, flags, pr) + ctx.args
    if print_args:
        click.echo(shlex.join(arguments))
    elif not pr:
        raise click.UsageError("this command needs --pr")
    else:
        with review.command.make_context("review", arguments, ctx.parent) as inner:
            review.command.invoke(inner)


def _review_arguments(order: Command, flags: ForgeFlags, pr: str) -> list[str]:
    rounds = ["--rounds", str(order.rounds)] if order.rounds else []
    post = ["--post-summary"] if flags.post_summary else []
    pull = ["--pr", pr, *post] if pr else []
    return [*rounds, *pull, *(["--repo", flags.repo] if flags.repo else [])]


def _decide(order: Command, flags: ForgeFlags, author: str) -> None:
    if not flags.post_summary:
        raise click.UsageError(f"{order.verb} lives in the summary, so it cannot go with --no-post")
    with open_target(flags, OutputFlags()) as target:
        by = author or target.forge.me
        state = record_decision(target.forge, target.number, order, by, lambda it: warn([it]))
    done = f"Dismissed {order.finding}" if order.finding else f"Overrode commit {state.head[:7]}"
    left = f"{count(state.blocking, 'blocking finding')} left" if state.blocking else "it fails"
    click.echo(printable(f"{done}; {'the check passes' if state.passes else left}."))


@click.command(context_settings=_PASSING_ON)
@settings_options
@jury_options
@click.pass_obj
def _ask(
    asked: tuple[Command, ForgeFlags],
    config_file: Path | None,
    policy_file: Path | None,
    strict_config: bool,
    options: RunOptions,
) -> None:
    """Answer a question. Of the review's flags, it takes those that seat and limit the jurors."""
    order, flags = asked
    settings, output = TerminalSettings(config_file, policy_file, strict_config), OutputFlags()
    with open_target(flags, output) as target:
        click.echo(run(ask_about(target, order.text, options, settings, output.lines())))
