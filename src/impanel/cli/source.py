"""The options that name a change, for every command that reads one."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import BinaryIO

import click

from impanel.change import Change, read_change
from impanel.change.sources import Outputs
from impanel.cli.options import bundle, take
from impanel.domain.errors import InputError

_OPTIONS = (
    click.option(
        "--base", metavar="REV", help="Compare this branch and its uncommitted work with REV."
    ),
    click.option("--staged", is_flag=True, help="What is staged for the next commit."),
    click.option("--commit", metavar="REV", help="One commit, against its first parent."),
    click.option("--commits", metavar="A..B", help="What B adds since it parted from A."),
    click.option("--diff-file", metavar="PATH", help="A unified diff; - reads standard input."),
)


@dataclass(frozen=True)
class ChangeFlags:
    base: str | None = None
    staged: bool = False
    commit: str | None = None
    commits: str | None = None
    diff_file: str | None = None

    @property
    def given(self) -> bool:
        """Whether any of the options was used, for a command that has other ways besides."""
        return self != ChangeFlags()

    def read(self, *, ci: bool = False, outputs: Outputs = ()) -> Change:
        return read_change(
            Path.cwd(),
            base=self.base,
            staged=self.staged,
            commit=self.commit,
            commits=self.commits,
            diff=self._diff(),
            ci=ci,
            outputs=outputs,
        )

    def _diff(self) -> Path | BinaryIO | None:
        if self.diff_file == "-":
            if sys.stdin is None:
                raise InputError("cannot read the diff: standard input is closed")
            return sys.stdin.buffer
        return None if self.diff_file is None else Path(self.diff_file)


source_options = bundle("source", _OPTIONS, partial(take, ChangeFlags))
