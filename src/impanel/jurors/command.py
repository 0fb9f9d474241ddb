"""A juror that is any program: the prompt goes in, the answer comes out."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from impanel.config import AgentSpec
from impanel.domain.calls import Answer, CallFailure, FailureKind, Request, Usage
from impanel.domain.review import Seat
from impanel.domain.text import decode
from impanel.jurors import process
from impanel.jurors.juror import RunTool, transcript
from impanel.jurors.prices import FlatPrice, Tokens, max_cost
from impanel.jurors.secrecy import hide_secrets, secrets_in, without_forge_tokens

_LONGEST_ANSWER = 16_000  # tokens
# An unknown program's flags cannot be listed, so only these well-known ones are recognised.
_BYPASS_FLAG = re.compile(
    r"--(?:dangerously-[\w-]+|yolo|allow-all-tools)(?:=\S*)?"
    r"|--(?:approval-mode[= ]yolo|permission-mode[= ]bypassPermissions)"
)


def without_bypass_flags(spec: AgentSpec, warn: Callable[[str], None]) -> AgentSpec:
    kept: list[str] = []
    for word in spec.extra_args:
        if kept and _BYPASS_FLAG.fullmatch(f"{kept[-1]} {word}"):
            word = f"{kept.pop()} {word}"
        if _BYPASS_FLAG.fullmatch(word):
            warn(f"{spec.name}: {word} is dropped, as the safety profile allows no unsafe tools")
        else:
            kept.append(word)
    return replace(spec, extra_args=kept)


class CommandJuror:
    """Runs a program for each call. It gets no tools, and its tokens are estimated from bytes."""

    takes_tools = False

    def __init__(self, spec: AgentSpec, env: Mapping[str, str]) -> None:
        self.seat = Seat(spec.name, spec.vendor, spec.model or "")
        self.provider = f"command {spec.command}"
        self.concurrency = spec.concurrency or 4
        self._spec = spec
        self._argv = [_absolute(spec.command) if "/" in spec.command else spec.command]
        self._argv += [_absolute(arg) if {"/", "."} & set(arg) else arg for arg in spec.extra_args]
        self._env = without_forge_tokens(env)
        if spec.api_key_env and spec.api_key_env in env:  # passed on even if it is a forge's token
            self._env[spec.api_key_env] = env[spec.api_key_env]
        self._pricing = FlatPrice(spec.price) if spec.price else None

    def price(self, tokens: Tokens) -> Decimal | None:
        return self._pricing.cost(tokens) if self._pricing else None

    def worst_case(self, request: Request) -> Decimal | None:
        longest = self._spec.max_tokens or _LONGEST_ANSWER
        return max_cost(self._pricing, len(_prompt(request)), longest) if self._pricing else None

    async def ask(self, request: Request, run_tool: RunTool) -> Answer:
        prompt = _prompt(request)
        done = await self._run(prompt)
        text = decode(done.stdout).strip()
        if done.code or not text:
            what = f"exited with {done.code}" if done.code else "printed nothing"
            reason = f"{self._spec.command} {what}: {done.error_tail}".removesuffix(": ")
            raise CallFailure(hide_secrets(reason, secrets_in(self._env)), FailureKind.TRANSIENT)
        tokens = Tokens.estimated(len(prompt), len(done.stdout))
        usd = self._pricing.cost(tokens) if self._pricing else None
        return Answer(text, Usage(tokens.input, tokens.output, usd=usd))

    async def _run(self, prompt: bytes) -> process.ProcessResult:
        argv, stdin = self._argv, prompt
        if self._spec.prompt_mode == "arg":  # an argument cannot hold a NUL
            argv, stdin = [*argv, os.fsdecode(prompt.replace(b"\0", b"\\0"))], b""
        with TemporaryDirectory(prefix="impanel-", ignore_cleanup_errors=True) as folder:
            try:
                return await process.run(argv, env=self._env, cwd=folder, stdin=stdin)
            except process.ArgumentsTooLong as error:
                raise CallFailure(
                    f"a prompt of {len(prompt):,} bytes is too long for a command line; "
                    'set prompt_mode = "stdin" if the program can read it there',
                    FailureKind.OVERFLOW,
                ) from error

    async def close(self) -> None:
        pass


def _prompt(request: Request) -> bytes:
    return transcript(request).encode(errors="replace")


def _absolute(word: str) -> str:
    """Make an argument that names a file absolute, since the program starts in an empty folder."""
    path = os.path.expanduser(word)  # noqa: PTH111 (pathlib would raise on a bad path)
    return str(Path(path).absolute()) if os.path.isfile(path) else word  # noqa: PTH113
