"""`run_check`: one of the project's own commands, run on a copy of a tree."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from impanel.change import redact
from impanel.gate import ToolRiskProfile
from impanel.git import Tree
from impanel.git.exporting import export
from impanel.tools.sandbox import Sandbox
from impanel.tools.toolbox import Tool, object_schema

_PREFIX = "impanel-check-"
_KEPT_CHARS = 4000  # from the start of the output, and twice that from its end
_ENDINGS = {"time": "it ran out of time", "memory": "it ran out of memory", "request": "stopped"}


@dataclass(frozen=True, slots=True)
class CheckResult:
    name: str
    passed: bool
    ending: str  # such as "exit 1"
    output: str = ""  # redacted

    @property
    def summary(self) -> str:
        return f"the check {self.name} {'passed' if self.passed else f'failed ({self.ending})'}"

    def __str__(self) -> str:
        return f"T{self.summary[1:]}.\n{self.output}".strip()


def run_check(
    name: str, commands: Mapping[str, str], tree: Tree, sandbox: Sandbox, stop: Event
) -> CheckResult:
    """Run a check on a new copy of the tree. Whatever it writes is thrown away."""
    if name not in commands:
        return CheckResult(name, False, "[checks] in jury.toml does not define it")
    with _empty_folder() as worktree:
        export(tree, worktree)
        result = sandbox.run(commands[name], worktree, checkout=tree.repository.root, stop=stop)
    output = redact(result.output.replace(f"{worktree}/", "").replace(str(worktree), "."))
    if len(output) > 3 * _KEPT_CHARS:
        output = f"{output[:_KEPT_CHARS]}\n[…]\n{output[-2 * _KEPT_CHARS :]}"
    ending = _ENDINGS[result.stopped] if result.stopped else f"exit {result.exit_code}"
    return CheckResult(name, result.passed, ending, output.strip())


def check_tool(names: Iterable[str], run: Callable[[str], CheckResult], *, confined: bool) -> Tool:
    """The `run_check` tool. Without a sandbox it arms all three powers, so the gate refuses it."""
    return Tool(
        name="run_check",
        description="Run one of the project's checks on the files as you have edited them. "
        f"The checks: {', '.join(names) or 'there are none'}.",
        parameters=object_schema("name", name={"type": "string", "maxLength": 200}),
        function=lambda name: str(run(name)),
        category="test",
        risk=ToolRiskProfile() if confined else ToolRiskProfile(True, True, True),
    )


def sweep() -> None:
    """Remove the copies that killed runs left behind. A living run holds a lock on its own."""
    for worktree in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/worktree"):
        with suppress(OSError), _locked(worktree.parent):
            if worktree.parent.lstat().st_uid == os.getuid():
                shutil.rmtree(worktree.parent, ignore_errors=True)


@contextmanager
def _empty_folder() -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as folder,
        _locked(Path(folder)),
    ):
        (worktree := Path(folder, "worktree").resolve()).mkdir()
        yield worktree


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
