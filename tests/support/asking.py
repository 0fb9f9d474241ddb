"""Seating one juror and asking it, as the jury would."""

import asyncio

import pytest

from impanel.config import AgentSpec
from impanel.domain.calls import CallFailure, Request, ToolSpec
from impanel.domain.phases import Phase
from impanel.jurors import make_juror

SCHEMA = {
    "type": "object",
    "properties": {"summary": {"type": "string", "maxLength": 40}},
    "required": ["summary"],
    "additionalProperties": False,
}
REQUEST = Request(Phase.REVIEW, "Be careful.", "x = 1", "Phase: review\nReview it.", SCHEMA)
READ_FILE = ToolSpec(
    "read_file",
    "Read a file.",
    {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]},
)
KEY = "made-up-" + "0123456789abcdef"
KEYS = dict.fromkeys(("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "XAI_API_KEY"), KEY)
MODELS = {
    "anthropic-api": "claude-sonnet-5-5",
    "openai-api": "gpt-5.5",
    "google-api": "gemini-3.8-flash",
    "xai-api": "grok-4.7",
    "local": "qwen3-coder",
}
every_api = pytest.mark.parametrize("vendor", MODELS)


def seat(vendor, server=None, env=KEYS, warn=print, **keys):
    defaults = {"model": MODELS.get(vendor), "endpoint": server and server.url}
    return make_juror(AgentSpec("juror", vendor, **defaults | keys), env, warn=warn)


def ask(juror, request=REQUEST, timeout=120):
    return ask_each(juror, [request], timeout)[0]


def ask_each(juror, requests, timeout=120):
    """One after another, in one sitting."""

    async def sit():
        try:
            return [await asyncio.wait_for(juror.ask(each, None), timeout) for each in requests]
        finally:
            await juror.close()

    return asyncio.run(sit())


def failure(juror, request=REQUEST):
    with pytest.raises(CallFailure) as raised:
        ask(juror, request)
    return raised.value
