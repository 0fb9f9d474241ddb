"""The juror that runs an agent CLI."""

import asyncio
import importlib
import os
import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from impanel.config import AgentSpec
from impanel.domain.calls import Answer, CallFailure, FailureKind, Request, Silence, ToolCall
from impanel.domain.errors import ConfigError
from impanel.domain.review import Seat
from impanel.domain.text import decode
from impanel.jurors import process
from impanel.jurors.agents import cost, output
from impanel.jurors.agents.agy import AGY
from impanel.jurors.agents.claude import CLAUDE
from impanel.jurors.agents.codex import CODEX
from impanel.jurors.agents.gemini import GEMINI
from impanel.jurors.agents.program import (
    GATE_TOKEN,
    CliCall,
    CliOutput,
    Environment,
    Program,
    SignIn,
    direct_to_loopback,
    filter_args,
)
from impanel.jurors.juror import Juror, RunTool
from impanel.jurors.prices import FREE, ListedPrice, Tokens

# Gives the sandbox's command line, from the call's folder and the empty working folder in it.
SandboxPrefix = Callable[[Path, Path], list[str]]

_MAX_PROMPT_BYTES = 8_000_000  # Gemini cuts its input at 8 MiB, and goes on
_MAX_OUTPUT_BYTES = 32_000_000  # Codex also prints each tool's result
_TOOL_SERVER = "impanel.jurors.agents.tool_server"


def program_of(spec: AgentSpec) -> Program:
    if spec.adapter_key == "google":
        return AGY if "agy" in Path(spec.command).name else GEMINI
    return {"anthropic": CLAUDE, "openai": CODEX}[spec.adapter_key]


def signed_in(spec: AgentSpec, env: Environment) -> SignIn:
    """Judge how the agent's CLI would sign in, without starting it or using the network.

    A stored sign-in may have expired, and one in a keyring may be missed.
    """
    try:
        return program_of(spec).sign_in(spec, env)
    except ConfigError as error:
        return SignIn(fix=str(error))


def make_agent_juror(
    spec: AgentSpec, env: Environment, allow_unsafe: bool, warn: Callable[[str], None]
) -> Juror:
    """Make a CLI's juror. Raises `CallFailure` if it cannot sign in the way that the user chose."""
    program = program_of(spec)
    try:
        sign_in = program.sign_in(spec, env)
    except ConfigError as error:
        raise CallFailure(str(error)) from error
    # Without `api_key_env` it is tried anyway, since we cannot look into a keyring.
    if spec.api_key_env and not sign_in.ready:
        raise CallFailure(f"{program.name} is not signed in: {sign_in.fix}")

    def warn_agent(text: str) -> None:
        warn(f"agent '{spec.name}': {text}")

    kept, unsafe = filter_args(spec.extra_args, program, allow_unsafe)
    if unsafe and not allow_unsafe:
        warn_agent(
            f"dropped {', '.join(unsafe)} from extra_args: only flags known to give "
            f"{program.name} no more authority pass, unless the safety profile allows unsafe tools"
        )
    for caveat in program.caveats(spec):
        warn_agent(caveat)
    command = os.path.expanduser(spec.command or program.name)  # noqa: PTH111 - never raises
    command = str(Path(command).absolute()) if "/" in command else command
    sandbox = None
    if program.name == "codex":
        from impanel.jurors.agents.confinement import confine
        from impanel.tools.sandbox import NoSandbox

        try:
            if unsafe and allow_unsafe:
                raise NoSandbox("its extra_args ask for more")
            sandbox = confine(command, sign_in)
        except NoSandbox as why:
            warn_agent(
                f"codex runs unconfined, so the tools that it keeps can read your files: {why}"
            )
    spec = replace(spec, command=command, extra_args=kept)
    return AgentJuror(spec, program, sign_in, sandbox)


class AgentJuror:
    def __init__(
        self, spec: AgentSpec, program: Program, sign_in: SignIn, sandbox: SandboxPrefix | None
    ) -> None:
        self.seat = Seat(spec.name, spec.vendor, spec.model or "")
        self.provider = f"agent CLI {program.name}"
        self.concurrency = spec.concurrency or 4  # each call is a process of some hundred MB
        self._spec = spec
        self.takes_tools = program.takes_tools
        self._program = program
        self._sign_in = sign_in
        self._sandbox = sandbox

    def price(self, tokens: Tokens) -> Decimal | None:
        return cost.pricing(self._spec, self._sign_in).cost(tokens)

    def worst_case(self, request: Request) -> Decimal | None:
        if cost.pricing(self._spec, self._sign_in) == FREE:
            return Decimal(0)
        budget = self._budget(request)
        return budget.max_cost if budget else None

    def _budget(self, request: Request) -> cost.CallBudget | None:
        """The call's budget. None without a list price, or if `extra_args` could override it."""
        prices, longest = cost.pricing(self._spec, self._sign_in), self._program.longest_answer
        if self._spec.extra_args or not longest:
            return None
        if isinstance(prices, ListedPrice) and prices.model:
            return cost.budget(request, _prompt(request), prices, longest)
        return None

    async def ask(self, request: Request, run_tool: RunTool) -> Answer:
        prompt, budget = _prompt(request), self._budget(request)
        if len(prompt.encode(errors="replace")) > _MAX_PROMPT_BYTES:
            raise CallFailure("the prompt is over the limit of 8 MB", FailureKind.OVERFLOW)
        async with AsyncExitStack() as stack:
            url, token = None, secrets.token_urlsafe()
            if request.tools and self.takes_tools:
                # The import takes a second, so a thread keeps it from holding up other jurors.
                server = await asyncio.to_thread(importlib.import_module, _TOOL_SERVER)
                if budget:
                    run_tool = _limit_results(run_tool, budget.tool_result_bytes)
                serving = server.serving(request.tools, run_tool, token)
                url = await stack.enter_async_context(serving)
            folder = TemporaryDirectory(prefix="impanel-", ignore_cleanup_errors=True)
            call = CliCall(
                self._spec,
                self._sign_in,
                Path(stack.enter_context(folder)).resolve(),
                request.system or "Do as the message says.",
                prompt,
                request.schema,
                url,
                budget.usd if budget else None,
                budget.longest_answer if budget else None,
            )
            done = await self._run(call, token)
        return self._answer(done)

    async def _run(self, call: CliCall, token: str) -> process.ProcessResult:
        empty, tmp = call.folder / "work", call.folder / "tmp"
        try:
            empty.mkdir()
            tmp.mkdir()
            launch = self._program.launch(call)
            prefix = self._sandbox(call.folder, empty) if self._sandbox else []
        except OSError as error:
            raise CallFailure(f"cannot prepare to start {self._program.name}: {error}") from error
        env = {**self._sign_in.variables, **launch.variables, "TMPDIR": str(tmp), "NO_COLOR": "1"}
        if call.gate_url:
            env |= direct_to_loopback(env) | {GATE_TOKEN: token}
        argv = [*prefix, self._spec.command, *launch.args]
        stdin = launch.stdin.encode(errors="replace")
        return await process.run(argv, env=env, cwd=empty, stdin=stdin, limit=_MAX_OUTPUT_BYTES)

    def _answer(self, done: process.ProcessResult) -> Answer:
        printed, read = decode(done.stdout), self._program.read
        outcome = read(printed) or (read(decode(done.stderr)) if done.code else None)
        outcome = outcome or CliOutput(printed)
        usage = cost.spent(outcome, self._spec, self._sign_in)
        name = self._program.name
        if outcome.error or done.code:
            reason = outcome.error or f"exit {done.code}: {done.error_tail}"
            raise output.failure(f"{name}: {reason}", usage, self._sign_in.fix)
        if not outcome.text.strip():
            raise Silence(f"{name} gave no answer", usage)
        return Answer(outcome.text.strip(), usage)

    async def close(self) -> None:
        """Do nothing, since each call cleans up after itself."""


def _prompt(request: Request) -> str:
    # Our own text comes first, since a prompt that starts with "/" is a command.
    parts = ["The material:", request.material]
    for turn in request.turns:
        parts += [f"You answered before:\n{turn.answer.text}", *turn.results, turn.reply]
    return "\n\n".join(filter(None, [*parts, request.instruction]))


def _limit_results(run_tool: RunTool, most_bytes: int) -> RunTool:
    """Limit the total size of tool results to what the worst-case cost assumes."""
    left = most_bytes

    async def run(call: ToolCall) -> str:
        nonlocal left
        result = await run_tool(call)
        left -= len(result.encode(errors="replace"))
        return result if left >= 0 else "No room is left for tool results. Answer now."

    return run
