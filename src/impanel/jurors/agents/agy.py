"""Antigravity's CLI. Untested: nothing here has been run against the real program."""

import json
from collections.abc import Iterator

from impanel.config import AgentSpec
from impanel.domain.calls import CallFailure
from impanel.domain.foreign import table
from impanel.jurors.agents.output import events, words
from impanel.jurors.agents.program import (
    BASICS,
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
    base = SignIn(mend="run `agy` and sign in", variables=pick(env, *BASICS))
    if spec.api_key_env:
        return base.with_key(spec.api_key_env, "GEMINI_API_KEY", env)
    return base.paid_by("the account that agy is signed in to, if any", {})


def launch(job: CliCall) -> Launch:
    model = job.spec.model
    if model and job.spec.effort and not model.endswith(_EFFORTS):
        model += f"-{job.spec.effort}"  # its models' names include the effort
    message = {"role": "user", "content": f"{job.system}\n\n{job.prompt}"}
    return Launch(
        [*_FLAGS, *(["--model", model] if model else []), *job.spec.extra_args],
        json.dumps({"event": "user", "message": message}) + "\n",
    )


def read(output: str) -> CliOutput | None:
    frames = [event for event in events(output) if "event" in event]
    if not frames:
        return None
    results = [table(frame, "result") for frame in frames if frame["event"] == "result"]
    result = results[-1] if results else {}
    return CliOutput(words(result.get("response")), str(result.get("error") or ""))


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
