"""impanel demo"""

import tempfile
from dataclasses import replace
from pathlib import Path

import click

from impanel.change import from_commit
from impanel.cli.jury_flags import jury_options
from impanel.cli.options import HeadedCommand
from impanel.cli.output import OutputFlags, output_options
from impanel.cli.reviewing import review_and_show
from impanel.cli.settings import TerminalSettings, config_option
from impanel.config import DiffConfig, MergeBase, Settings
from impanel.git.creating import create
from impanel.pipeline.demo import COMMITS
from impanel.pipeline.options import RunOptions


@click.command("demo", cls=HeadedCommand)
@config_option
@jury_options
@output_options
@click.pass_context
def command(
    ctx: click.Context, config_file: Path | None, options: RunOptions, output: OutputFlags
) -> None:
    """Make a small repository with five planted bugs, and review it with whoever is seated.

    With no model, the analysers find some of them. --mock adds scripted jurors, to watch a debate.
    """
    ctx.exit(demonstrate(options, DemoSettings(config_file), output))


class DemoSettings(TerminalSettings):
    """The current folder's settings, less its filters, which are meant for another repository."""

    def load(self, base: MergeBase | None) -> Settings:
        settings = super().load(None)
        config = settings.config and replace(settings.config, diff=DiffConfig())
        return replace(settings, config=config)


def demonstrate(options: RunOptions, settings: DemoSettings, output: OutputFlags) -> int:
    repository = create(Path(tempfile.mkdtemp(prefix="impanel-demo-")).resolve(), COMMITS)
    review = review_and_show(from_commit(repository, "HEAD"), options, settings, output).review
    if not output.quiet:
        click.echo(f"The demo's repository is in {repository.root}.", err=True)
        if not review.models:
            click.echo(
                "`impanel demo --mock` shows a debate; `impanel doctor` helps to seat models.",
                err=True,
            )
    return review.outcome.exit_code
