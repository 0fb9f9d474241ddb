"""impanel config"""

import json
import os
from pathlib import Path

import click

from impanel.cli.settings import config_option, warn
from impanel.config import config_hash
from impanel.config.ineffective import left_out
from impanel.config.loading import with_detected
from impanel.config.settings import config_in_use, find_config, read_configs
from impanel.config.settings_files import SettingsFiles
from impanel.config.writing import as_tables, masked, to_toml
from impanel.domain.text import printable
from impanel.jurors.detection import detect

NO_FILE = "(no jury.toml: built-in defaults, with the jurors that are ready)"
_COMMENTS = {"jury.ci.min_vendors": "as it applies to this panel"}


@click.command("config")
@click.argument("action", type=click.Choice(["show", "path"]))
@config_option
@click.option("--strict-config", is_flag=True, help="With show: treat warnings as errors.")
@click.option("--json", "as_json", is_flag=True, help="With show: print JSON instead of TOML.")
def command(action: str, config_file: Path | None, strict_config: bool, as_json: bool) -> None:
    """Show the settings in force, or their path.

    `show` validates the file, fills in the defaults and masks secrets. It runs nothing that
    the file names, so it needs no trust.
    """
    files = SettingsFiles(Path.cwd(), None)
    if action == "path":
        found = find_config(files, config_file)
        click.echo(printable(str(found[0])) if found else NO_FILE)
        return
    user, project = read_configs(files, config_file, strict=strict_config)
    warn(warning for file in (user, project) if file for warning in file.warnings)
    used = config_in_use(user, project)
    if used:
        warn(left_out(used.path.name, used.config, mode_chosen=used.names_context_mode))
    config = used.config if used else None
    if config is None or config.detect:
        config = with_detected(config, [each.spec for each in detect(os.environ)])
    tables = as_tables(masked(config))
    if user:  # the global level is in force where the project sets none
        tables["safety"] = tables["safety"] or as_tables(user.config)["safety"]
    source = str(used.path) if used else None
    if as_json:
        facts = {"source": source, "config_hash": config_hash(config)}
        click.echo(json.dumps(facts | tables, indent=2))
    else:
        click.echo(f"# source: {printable(source or NO_FILE)}\n# hash: {config_hash(config)}")
        click.echo(f"\n{to_toml(tables, _COMMENTS)}", nl=False)
