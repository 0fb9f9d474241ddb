"""impanel demo"""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import click

from impanel.change import from_commit
from impanel.cli.jury_flags import jury_options
from impanel.cli.options import HeadedCommand
from impanel.cli.output import OutputFlags, output_options
from impanel.cli.reviewing import review_and_show
from impanel.cli.settings import TerminalSettings, config_option
from impanel.config import DiffConfig, MergeBase, ProofConfig, Settings
from impanel.git.creating import create
from impanel.pipeline.demo import COMMITS, TESTS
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

    With no model, the analysers find some of them. --mock adds scripted jurors, who debate, and
    hand in tests that are really run in the sandbox.
    """
    ctx.exit(demonstrate(options, DemoSettings(config_file), output))


@dataclass
class DemoSettings(TerminalSettings):
    """The current folder's settings, less the filters and test commands of its own repository."""

    scripted: bool = False  # then both the code and the tests are ours, and need no consent to run

    def load(self, base: MergeBase | None) -> Settings:
        settings = super().load(None)
        if (config := settings.config) is None:
            return settings
        unsaid = self.scripted and config.proof.enabled is None
        proof = ProofConfig(
            enabled=True if unsaid else config.proof.enabled, timeout=config.proof.timeout
        )
        return replace(settings, config=replace(config, diff=DiffConfig(), proof=proof))


def demonstrate(options: RunOptions, settings: DemoSettings, output: OutputFlags) -> int:
    repository = create(Path(tempfile.mkdtemp(prefix="impanel-demo-")).resolve(), COMMITS)
    options, settings = replace(options, mock_tests=TESTS), replace(settings, scripted=options.mock)
    review = review_and_show(from_commit(repository, "HEAD"), options, settings, output).review
    if not output.quiet:
        click.echo(f"The demo's repository is in {repository.root}.", err=True)
        if any(case.proved for case in review.findings):
            click.echo("There, `impanel prove` runs the tests again.", err=True)
        if not review.models:
            click.echo(
                "`impanel demo --mock` shows a debate and a proof; `impanel doctor` helps to seat "
                "models.",
                err=True,
            )
    return review.outcome.exit_code
