"""Which command runs a test file, and what its result says."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from impanel.git import Tree
from impanel.governance import matches


@dataclass(frozen=True)
class Runner:
    command: str


def runner_for(path: str, content: str, tree: Tree, commands: Mapping[str, str]) -> Runner:
    """The runner for a new test file. `commands` are the settings' own, by glob."""
    for glob, command in commands.items():
        if matches([glob], path):
            return Runner(command.replace("{path}", shlex.quote(path)))
    program = "python3 -m pytest -q" if path.endswith(".py") else "sh"
    return Runner(f"{program} {shlex.quote(path)}")


def how_to_write(
    tree: Tree,
    paths: Sequence[str],
    commands: Mapping[str, str],
    visible: Callable[[str], bool] | None,
) -> str:
    """For a verifier: where a test of these files goes, and how it is run. Not yet redacted.

    It quotes only files that are `visible`, and with None it names no file of the repository.
    """
    return "A .py file is run by pytest, and any other by sh."
