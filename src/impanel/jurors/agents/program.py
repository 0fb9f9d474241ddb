"""What impanel knows of an agent CLI: how it signs in, how it is started, and what it prints."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from impanel.config import AgentSpec
from impanel.domain.calls import Usage

Environment = Mapping[str, str]

GATE = "gate"  # the name of our MCP server
GATE_TOKEN = "IMPANEL_GATE_TOKEN"  # a variable, since any user can read a command line


@dataclass(frozen=True, slots=True)
class SignIn:
    """How a CLI would sign in, judged from its files and the environment alone.

    `variables` and `settings` are what it needs for that, and may hold secrets.
    """

    payer: str = ""  # such as "your Claude subscription"; empty when no sign-in was found
    billed: bool = True  # false where a call costs nothing more
    mend: str = ""  # how to sign in
    variables: Environment = field(default_factory=dict, repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def ready(self) -> bool:
        return bool(self.payer)

    def paid_by(self, payer: str, variables: Environment, billed: bool = True) -> "SignIn":
        return replace(self, payer=payer, billed=billed, variables={**self.variables, **variables})

    def with_key(self, source: str, target: str, env: Environment) -> "SignIn":
        """Sign in with the key in the variable `source`, which the CLI reads from `target`."""
        named = replace(self, mend=f"set {source} to a valid API key")
        key = env.get(source, "").strip()
        return named.paid_by(f"the API key in {source}", {target: key}) if key else named


@dataclass(frozen=True, slots=True)
class CliCall:
    """One call. The CLI starts in an empty folder inside `folder`, which is ours and private."""

    spec: AgentSpec  # with only the `extra_args` that passed
    sign_in: SignIn
    folder: Path
    system: str
    prompt: str
    schema: Mapping[str, Any]
    gate_url: str | None
    budget: Decimal | None

    def file(self, name: str, text: str) -> str:
        """Write a file for the CLI to read, and give its path."""
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
        return str(path)


@dataclass(frozen=True, slots=True)
class Launch:
    args: list[str]
    stdin: str
    variables: Environment = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class CliOutput:
    """What a CLI printed. `usage` is by model, with the CLI's own price where it gives one."""

    text: str = ""
    error: str = ""
    usage: Mapping[str, Usage] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Program:
    name: str
    sign_in: Callable[[AgentSpec, Environment], SignIn]
    launch: Callable[[CliCall], Launch]
    read: Callable[[str], CliOutput | None]  # None when the output is not in the CLI's format
    # Patterns for one of `extra_args`, written as "--flag" or "--flag=value".
    harmless: str  # passed on
    superseded: str  # ours already does the same or more
    takes_tools: bool = True
    longest_answer: int | None = None  # in tokens, for a CLI that can be held to a budget
    caveats: Callable[[AgentSpec], Iterable[str]] = lambda spec: ()
