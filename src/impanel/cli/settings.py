"""What the commands that read settings share: their options, and the questions at a terminal."""

import os
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TextIO, TypeVar

import click

from impanel.config import (
    JuryConfig,
    MergeBase,
    Settings,
    TrustRequest,
    load_settings,
)
from impanel.config.loading import has_room_for, with_detected
from impanel.domain.text import printable

F = TypeVar("F", bound=Callable[..., object])

config_option = click.option(
    "--config",
    "config_file",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Read this file instead of the nearest jury.toml.",
)


def settings_options(command: F) -> F:
    """Add the options behind the parameters `config_file`, `policy_file` and `strict_config`."""
    policy = click.option(
        "--policy",
        "policy_file",
        type=click.Path(path_type=Path),
        metavar="FILE",
        help="Read this review guidance instead of .jury/policy.toml.",
    )
    strict = click.option(
        "--strict-config", is_flag=True, help="Treat warnings about the settings as errors."
    )
    return config_option(policy(strict(command)))


def ask(statement: str, question: str) -> bool | None:
    """A person's yes or no; None where there is nobody to ask."""
    with _keyboard() as keyboard:
        if keyboard is None:
            return None
        click.echo(printable(f"{statement}\n{question} [y/N] ".lstrip()), err=True, nl=False)
        return keyboard.readline().strip().lower() in ("y", "yes")


def _keyboard() -> AbstractContextManager[TextIO | None]:
    """Standard input, or the terminal itself where a diff is piped in."""
    if not sys.stderr.isatty() or os.environ.get("CI", "").lower() not in ("", "0", "false"):
        return nullcontext()
    if sys.stdin and sys.stdin.isatty():
        return nullcontext(sys.stdin)
    try:
        if os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp():  # ours, and in the foreground
            return Path("/dev/tty").open(errors="replace")
    except OSError:
        pass
    return nullcontext()


def confirm_trust(request: TrustRequest) -> bool:
    return bool(ask(str(request), "Trust it?"))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(f"warning: {printable(warning)}", err=True)


def current_settings(
    config_file: Path | None = None,
    policy_file: Path | None = None,
    strict_config: bool = False,
    *,
    base: MergeBase | None = None,
    needs_agents: bool = True,
) -> Settings:
    """The settings of the current folder. Asks for trust at a terminal, and prints warnings."""
    settings = load_settings(
        Path.cwd(),
        named=config_file,
        policy_file=policy_file,
        base=base,
        strict=strict_config,
        confirm=confirm_trust,
        needs_agents=needs_agents,
    )
    warn(settings.warnings)
    return settings


def seated_config(settings: Settings) -> JuryConfig:
    """The file's settings with the detected jurors, if any, who are announced on standard error.

    At a terminal, code goes to a new place only after a yes, which is remembered.
    """
    if settings.config and not settings.detects:
        return settings.config
    from impanel.jurors.detection import detect  # here, as not every command seats anyone

    seated = detect(os.environ)
    if settings.config:
        seated = [found for found in seated if has_room_for(settings.config, found.spec)]
        heading = f"jury.toml has `detect = true`, which adds{':' if seated else ' no juror here.'}"
    else:
        heading = "No jury.toml, so these jurors sit (`impanel init` writes them to a file):"
    click.echo(printable("\n  ".join([heading, *map(str, seated)])), err=True)
    if new := [found for found in seated if not found.has_consent]:
        names = ", ".join(found.spec.name for found in new)
        answer = ask("", f"Send this code, and the files that jurors ask for, to {names}?")
        if answer:
            for found in new:
                found.remember_consent()
        elif answer is not None:
            seated = [found for found in seated if found not in new]
            click.echo(f"Going on without {names}.", err=True)
    return with_detected(settings.config, [found.spec for found in seated])


@dataclass
class TerminalSettings:
    """The command's `SettingsSource`: it prints warnings, and asks for trust and consent."""

    config_file: Path | None = None
    policy_file: Path | None = None
    strict_config: bool = False
    needs_agents: bool = True
    loaded: JuryConfig = field(default_factory=JuryConfig)  # it also says how to show a report

    def load(self, base: MergeBase | None) -> Settings:
        settings = current_settings(
            self.config_file,
            self.policy_file,
            self.strict_config,
            base=base,
            needs_agents=self.needs_agents,
        )
        self.loaded = settings.config or self.loaded
        return settings

    def seat(self, settings: Settings) -> JuryConfig:
        return seated_config(settings)
