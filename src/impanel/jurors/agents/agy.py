"""Antigravity's CLI. Untested: nothing here has been run against the real program."""

import json
from collections.abc import Iterator

from impanel.config import AgentSpec
from impanel.domain.calls import CallFailure
from impanel.domain.foreign import string, table
from impanel.jurors.agents.output import events
from impanel.jurors.agents.program import (
    BASE_VARIABLES,
    CliCall,
    CliOutput,
    Environment,
    Launch,
    Program,
    SignIn,
    pick,
)

_FLAGS = ("--input-format", "stream-json", "--output-format", "stream-json", "--sandbox")
_EFFORTS = ("-low", "-medium", "-high")


def sign_in(spec: AgentSpec, env: Environment) -> SignIn:
    base = SignIn(fix="run `agy` and sign in", variables=pick(env, *BASE_VARIABLES))
    if spec.api_key_env:
        return base.with_key(spec.api_key_env, "GEMINI_API_KEY", env)
    return base.paid_by("the account that agy is signed in to, if any", {})


def launch(call: CliCall) -> Launch:
    model = call.spec.model
    if model and call.spec.effort and not model.endswith(_EFFORTS):
        model += f"-{call.spec.effort}"  # its models' names include the effort
    message = {"role": "user", "content": f"{call.system}\n\n{call.prompt}"}
    stdin = json.dumps({"event": "user", "message": message}) + "\n"
    flags = [*_FLAGS, "--model", model] if model else _FLAGS
    return Launch([*flags, *call.spec.extra_args], stdin)


def read(output: str) -> CliOutput | None:
    frames = [event for event in events(output) if "event" in event]
    if not frames:
        return None
    results = [table(frame, "result") for frame in frames if frame["event"] == "result"]
    result = results[-1] if results else {}
    return CliOutput(string(result, "response"), str(result.get("error") or ""))


def caveats(spec: AgentSpec) -> Iterator[str]:
    yield "agy is untested and unconfined: it keeps its own tools, which do not pass the gate"
    if spec.endpoint:
        raise CallFailure("agy cannot be given an endpoint: remove it, or seat gemini")
    if spec.effort and not spec.model:
        yield "'effort' has no effect on agy without a 'model'"


AGY = Program(
    "agy",
    sign_in,
    launch,
    read,
    takes_tools=False,
    caveats=caveats,
    harmless=r"--model=.*",
    superseded=r"--sandbox|--(input|output)-format=.*",
)
