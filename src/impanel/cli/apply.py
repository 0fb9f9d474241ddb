"""impanel apply"""

import os
import re
import sys
from pathlib import Path

import click

from impanel.change.parsing import MAX_DIFF_BYTES
from impanel.cli.jury_flags import cache_dir_option
from impanel.cli.settings import warn
from impanel.domain.errors import InputError
from impanel.domain.text import count, printable
from impanel.fix import apply_patch, patch_of, stored_fix
from impanel.journal import Journal


@click.command("apply")
@click.argument("source", metavar="[FILE | - | RUN]", required=False)
@click.option("--dry-run", is_flag=True, help="Name the files that would change; write nothing.")
@cache_dir_option
def command(source: str | None, dry_run: bool, cache_dir: Path | None) -> None:
    """Apply a patch to your files, whole or not at all. Nothing is staged.

    With no argument: the patch that is piped in, or at a terminal that of the latest fix.
    """
    paths = apply_patch(Path.cwd(), _read(source, cache_dir), dry_run=dry_run)
    for path in paths:
        click.echo(printable(path))
    click.echo(f"{'Would change' if dry_run else 'Changed'} {count(len(paths), 'file')}.", err=True)


def _read(source: str | None, cache_dir: Path | None) -> bytes:
    if source == "-" or (source is None and not sys.stdin.isatty()):
        return sys.stdin.buffer.read(MAX_DIFF_BYTES + 1)
    if source is None or (re.fullmatch("[0-9a-f]+", source) and not os.path.lexists(source)):
        with Journal.open(cache_dir) as journal:
            evidence = stored_fix(journal, source, Path.cwd())
        warn(["the patch is unchecked: there was no sandbox"] if evidence.unchecked else [])
        warn(f"with this patch, {check.summary}" for check in evidence.failing_checks)
        return patch_of(evidence)
    try:
        with Path(source).open("rb") as file:
            return file.read(MAX_DIFF_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the patch {source}: {error.strerror}") from None
