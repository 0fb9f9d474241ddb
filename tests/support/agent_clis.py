"""Starting the real `claude`, `codex` and `gemini` against a scripted model, and nothing else."""

import asyncio
import ctypes
import functools
import json
import os
import pickle
import signal
import subprocess
import traceback
from dataclasses import replace
from pathlib import Path

import pytest

from impanel.config import AgentSpec
from impanel.domain.calls import Request, ToolSpec
from impanel.domain.phases import Phase
from tests.support.programs import need, unavailable
from tests.support.scripted_model import Reply

VENDOR_OF = {"claude": "anthropic", "codex": "openai", "gemini": "google", "agy": "google"}
MODEL_OF = {"claude": "claude-sonnet-4-5", "codex": "gpt-5.1", "gemini": "gemini-2.5-pro"}
KEY = "made-up-" + "key-0123456789"

_NEW_USER_AND_NETWORK = 0x10000000 | 0x40000000
_PR_SET_PDEATHSIG = 1


def offline(test):
    """Run a test's body in a child with a network of its own, which has only loopback.

    Servers that the body needs must be started in it, and not in a fixture.
    """

    @functools.wraps(test)
    def run(*args, **kwargs):
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                os.write(writer, pickle.dumps(_outcome(functools.partial(test, *args, **kwargs))))
            finally:
                os._exit(0)
        os.close(writer)
        try:
            with os.fdopen(reader, "rb") as pipe:
                kind, message = pickle.load(pipe)
        finally:
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)
        if kind:
            getattr(pytest, kind)(message)

    return run


def _outcome(body):
    try:
        _leave_the_network()
        body()
    except pytest.skip.Exception as skipped:
        return "skip", skipped.msg
    except BaseException:  # noqa: BLE001 - the parent fails with it
        return "fail", traceback.format_exc()
    return None, ""


def _leave_the_network():
    user, group, libc = os.getuid(), os.getgid(), ctypes.CDLL(None, use_errno=True)
    if not hasattr(libc, "unshare") or libc.unshare(_NEW_USER_AND_NETWORK if user else 0x40000000):
        unavailable("this system gives no network namespace")
    if user:  # root inside, since only root may bring loopback up
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"0 {user} 1")
        Path("/proc/self/gid_map").write_text(f"0 {group} 1")
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    subprocess.run([need("ip"), "link", "set", "lo", "up"], check=True)


def environment(name, url, home):
    """All the variables with which the CLI, run directly or by impanel, talks to `url`.

    Codex and Gemini also need a settings file, which is written into `home`.
    """
    folders = [Path(need(name)).parent, Path(need("node")).parent, "/usr/bin", "/bin"]
    env = {"HOME": str(home), "LANG": "C.UTF-8", "PATH": os.pathsep.join(map(str, folders))}
    if name == "claude":
        return env | {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_API_KEY": KEY}
    (home / f".{name}").mkdir(exist_ok=True)
    if name == "codex":
        (home / ".codex/config.toml").write_text(
            f'model_provider = "scripted"\n\n[model_providers.scripted]\nname = "scripted"\n'
            f'base_url = "{url}/v1"\nwire_api = "responses"\nenv_key = "SCRIPTED_KEY"\n'
        )
        return env | {"SCRIPTED_KEY": KEY}
    auth = {"security": {"auth": {"selectedType": "gemini-api-key"}}}
    (home / ".gemini/settings.json").write_text(json.dumps(auth))
    return env | {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": KEY}


def gate_tool(name, tool):
    """What the CLI's model calls one of impanel's tools."""
    return {"claude": "mcp__gate__", "codex": "mcp__gate.", "gemini": "mcp_gate_"}[name] + tool


def final(call, reply: Reply):
    """A JSON answer as the CLI wants it: Claude, given a schema, takes it through a tool."""
    if "StructuredOutput" not in call.tools:
        return reply
    return replace(reply, text="", tool_calls=(("StructuredOutput", json.loads(reply.text)),))


SCHEMA = {
    "type": "object",
    "properties": {"findings": {"type": "array", "items": {"type": "string"}}},
    "required": ["findings"],
    "additionalProperties": False,
}
READ_FILE = ToolSpec(
    "read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}}
)
REQUEST = Request(Phase.REVIEW, "You sit on a jury.", "+ x = 1", "Phase: review\nGo.", SCHEMA)


def spec_for(name, **fields):
    return AgentSpec(**{"name": name, "vendor": VENDOR_OF[name], "command": name} | fields)


def ask(juror, request=REQUEST, tool=None):
    """One call, in which `tool` turns each tool call into its result."""

    async def run_tool(call):
        return tool(call)

    return asyncio.run(asyncio.wait_for(juror.ask(request, run_tool), 120))
