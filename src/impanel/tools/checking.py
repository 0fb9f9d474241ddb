"""`run_check`: one of the project's own commands, run on a copy of a tree."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass
from threading import Event

from impanel.change import redact
from impanel.gate import ToolRiskProfile
from impanel.git import Tree
from impanel.tools.copies import Copy, Unusable
from impanel.tools.sandbox import Limits, Sandbox
from impanel.tools.toolbox import Tool, object_schema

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
    try:
        with closing(Copy(tree, sandbox, stop)) as copy:
            result = copy.run(commands[name], {}, Limits())
    except Unusable as why:
        return CheckResult(name, False, "it cannot run here", str(why))
    output = redact(result.output)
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
