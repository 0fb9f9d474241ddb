"""impanel worker"""

from pathlib import Path

import click

from impanel.cli.fleet_extra import log_to_stderr, require_extra
from impanel.cli.settings import current_settings
from impanel.domain.errors import ConfigError


@click.command("worker")
@click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The jurors and the limits. Required.",
)
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    default=8,
    metavar="N",
    help="Reviews at once. Default: 8.",
)
@click.option(
    "--grace",
    type=click.IntRange(0, 86_400),
    default=20,
    metavar="SECONDS",
    help="How long reviews may go on after SIGTERM, before they move. Default: 20.",
)
@click.option("--metrics", metavar="IP:PORT", help="Serve Prometheus metrics there.")
def command(config_file: Path | None, concurrency: int, grace: int, metrics: str | None) -> None:
    """Review the pull requests that `impanel serve` is told of, and post the results.

    The file sets the upper limits: a repository's jury.toml can only tighten them.

    \b
      TEMPORAL_ADDRESS        default: 127.0.0.1:7233
      IMPANEL_DATABASE_URL    the workers' journal in PostgreSQL
      GITHUB_TOKEN, or GITHUB_APP_ID and GITHUB_APP_PRIVATE_KEY; GITHUB_API_URL
      GITLAB_TOKEN, GITLAB_URL
      GITEA_TOKEN, GITEA_URL

    It needs the extra impanel[fleet].
    """
    require_extra("worker")
    if config_file is None:
        raise click.UsageError("a worker needs --config FILE, which seats the jurors")
    operator = current_settings(config_file)
    if operator.config is None:
        raise ConfigError(f"{config_file} seats no juror: add an [[agent]] table")
    if operator.detects:
        raise ConfigError(f"a worker detects no jurors: remove `detect` from {config_file}")
    from impanel.fleet import work

    log_to_stderr()
    work(operator, concurrency=concurrency, grace=grace, metrics=metrics)
