"""The description of an agent CLI: how it signs in, and which variables and flags it is given."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from impanel.config import AgentSpec
from impanel.domain.calls import Usage

Environment = Mapping[str, str]

GATE = "gate"  # the name of our MCP server
GATE_TOKEN = "IMPANEL_GATE_TOKEN"  # a variable, since any user can read a command line
GATE_HEADERS = {"Authorization": f"Bearer ${{{GATE_TOKEN}}}"}  # the CLI fills in the variable
# What any program needs to start, to find its files and to reach the network.
BASE_VARIABLES = (
    "PATH", "HOME", "USER", "LOGNAME", "LANG", "LC_*", "TZ", "LD_LIBRARY_PATH",
    "XDG_*_HOME", "XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS",  # the keyring
    "NVM_DIR", "VOLTA_HOME", "ASDF_*DIR", "MISE_*_DIR",  # shims that find node
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY",
    "http_proxy", "https_proxy", "all_proxy", "no_proxy",
    "SSL_CERT_*", "NODE_EXTRA_CA_CERTS", "NODE_USE_SYSTEM_CA", "*_CA_BUNDLE",
)  # fmt: skip
GOOGLE_CLOUD = ("GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CLOUD_*", "GCLOUD_PROJECT", "CLOUDSDK_*")


@dataclass(frozen=True, slots=True)
class SignIn:
    """How a CLI would sign in, judged from its files and the environment alone.

    `variables` and `settings` are what it needs for that, and may hold secrets.
    """

    payer: str = ""  # such as "your Claude subscription"; empty when no sign-in was found
    billed: bool = True  # false where a call costs nothing more
    fix: str = ""  # how to sign in
    variables: Environment = field(default_factory=dict, repr=False)
    settings: Mapping[str, Any] = field(default_factory=dict, repr=False)

    @property
    def ready(self) -> bool:
        return bool(self.payer)

    def paid_by(self, payer: str, variables: Environment, billed: bool = True) -> "SignIn":
        return replace(self, payer=payer, billed=billed, variables={**self.variables, **variables})

    def with_key(self, source: str, target: str, env: Environment) -> "SignIn":
        """Sign in with the key in the variable `source`, which the CLI reads from `target`."""
        named = replace(self, fix=f"set {source} to a valid API key")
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
    longest_answer: int | None = None  # in tokens, with a budget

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
    superseded: str  # dropped, since our own flags do the same or more
    takes_tools: bool = True
    longest_answer: int | None = None  # in tokens, for a CLI that can be held to a budget
    caveats: Callable[[AgentSpec], Iterable[str]] = lambda spec: ()


def pick(values: Mapping[str, Any], *patterns: str) -> dict[str, Any]:
    """The entries that are set and whose names match."""
    return {
        name: value
        for name, value in values.items()
        if value and any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def home(env: Environment) -> Path:
    return Path(env.get("HOME") or Path.home())


def direct_to_loopback(variables: Environment) -> dict[str, str]:
    """Keep calls to the gate away from a proxy, which would see its token and the files read."""
    listed = variables.get("no_proxy") or variables.get("NO_PROXY")
    hosts = listed if listed == "*" else ",".join(filter(None, (listed, "127.0.0.1")))
    return {"NO_PROXY": hosts, "no_proxy": hosts}


def options(args: Sequence[str]) -> Iterator[list[str]]:
    """Split arguments into groups: each flag with the words that follow it."""
    starts = [at for at, word in enumerate(args) if at == 0 or word.startswith("-")]
    for start, end in zip(starts, [*starts[1:], len(args)], strict=False):
        yield list(args[start:end])


def filter_args(
    args: Sequence[str], program: Program, allow_unsafe: bool
) -> tuple[list[str], list[str]]:
    """The arguments to pass on, and the names of the unsafe flags (a value may be a secret)."""
    kept: list[str] = []
    unsafe: list[str] = []
    for option in options(args):
        text = "=".join(option)
        if re.fullmatch(program.superseded, text, re.DOTALL):
            continue
        # A word too many would be taken for a prompt or a subcommand.
        lone_value = len(option) <= (1 if "=" in option[0] else 2)
        harmless = lone_value and re.fullmatch(program.harmless, text, re.DOTALL)
        if not harmless:
            unsafe.append(option[0].partition("=")[0])
        if harmless or allow_unsafe:
            kept += option
    return kept, unsafe
