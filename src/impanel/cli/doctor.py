"""impanel doctor"""

import json
import os
from pathlib import Path

import click

from impanel.cli.settings import config_option, current_settings
from impanel.config import Settings
from impanel.domain.errors import InputError
from impanel.domain.text import printable
from impanel.setup.doctor import Sections, all_ready, diagnose, json_report


@click.command("doctor")
@config_option
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
@click.option(
    "--write",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="PATH",
    help="Also write the JSON to this file.",
)
def command(config_file: Path | None, as_json: bool, write: Path | None) -> None:
    """Say which jurors are ready, whether proofs can run, and how to mend the rest.

    No model is called and no code is sent. A small test of this project is run in the sandbox.
    The output holds no secret.
    """
    settings = current_settings(config_file)
    sections = diagnose(settings, os.environ)
    report = json.dumps(json_report(settings, sections), indent=2)
    click.echo(report if as_json else _text_report(settings, sections))
    if write:
        try:
            write.write_text(f"{report}\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"cannot write {write}: {error.strerror}") from None


def _text_report(settings: Settings, sections: Sections) -> str:
    source = settings.path or "no jury.toml, so every juror that is ready is seated"
    lines = [f"Settings: {printable(str(source))}"]
    for name, checks in sections.items():
        lines += ["", click.style(name.capitalize(), bold=True)]
        width = max((len(check.name) for check in checks), default=0)
        for check in checks:
            state = "ready" if check.ready else "not ready" if check.required else "absent"
            colour = "green" if check.ready else "red" if check.required else None
            detail = printable(f"{check.name:{width}}  {check.detail}")
            lines.append(f"  {click.style(f'{state:9}', fg=colour)}  {detail}")
            if check.fix:
                lines.append(f"{'':{width + 15}}fix: {printable(check.fix)}")
    return "\n".join([*lines, "", "Ready." if all_ready(sections) else "Not ready."])
