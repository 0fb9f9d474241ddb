"""OpenAI's models that take tools only over the Responses API."""

import json
from dataclasses import replace

import pytest

from impanel.domain.calls import FailureKind, Turn
from tests.support.asking import KEY, READ_FILE, REQUEST, ask, ask_each, failure, seat
from tests.support.court import raised_by
from tests.support.scripted_model import Reply, ScriptedModel, Tokens

WITH_TOOLS = replace(REQUEST, tools=(READ_FILE,))
CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"
READS = Reply(tool_calls=(("read_file", {"path": "items.py"}),), signature="c2VhbGVk")


@pytest.fixture
def server():
    with ScriptedModel(lambda call: Reply("{}")) as model:
        yield model


@pytest.mark.parametrize(
    ("vendor", "keys", "path"),
    [
        ("openai-api", {"model": None}, RESPONSES),
        ("openai-api", {"model": "gpt-5.4", "effort": "low"}, RESPONSES),
        ("openai-api", {"model": "gpt-5.4"}, CHAT),  # it reasons only when asked to
        ("openai-api", {"model": "gpt-4.1"}, CHAT),
        ("openai-compatible", {"model": "gpt-6.2-sol"}, CHAT),
    ],
)
def test_only_the_requests_that_need_it_go_there(vendor, keys, path, server):
    warnings = []
    ask_each(seat(vendor, server, warn=warnings.append, **keys), [WITH_TOOLS, REQUEST])
    assert [(call.path, call.tools) for call in server.calls] == [(path, ["read_file"]), (CHAT, [])]
    assert warnings == []


def test_nothing_is_stored_and_the_reasoning_comes_back(server):
    server.answer = lambda call: replace(READS, tokens=Tokens(900, 50, cached=300))
    first = ask(seat("openai-api", server, model=None, effort="high"), WITH_TOOLS)
    assert (first.usage.input_tokens, first.usage.cached_tokens) == (900, 300)
    assert first.usage.usd > 0
    # A juror seated afresh, as after a resume, knows only what the answer carries.
    again = replace(WITH_TOOLS, turns=(Turn(first, ("print(1)",)),))
    ask(seat("openai-api", server, model=None, effort="high"), again)

    before, after = server.calls
    for call in server.calls:
        assert (call.body["store"], call.body["reasoning"]["effort"]) == (False, "high")
        assert call.body["include"] == ["reasoning.encrypted_content"]
        assert call.body["text"]["format"]["type"] == "json_schema"
        assert call.body["max_output_tokens"] == 32_000
        assert call.headers["authorization"] == f"Bearer {KEY}"
    *opening, reasoning, called, result = after.body["input"]
    assert after.body | {"input": opening} == before.body
    assert reasoning["encrypted_content"] == READS.signature
    assert (result["call_id"], result["output"]) == (called["call_id"], "print(1)")


def test_a_model_that_the_library_does_not_know_is_sent_there_by_the_server(server):
    refusal = Reply("Function tools with reasoning are not supported; use /v1/responses", 400)
    server.answer = lambda call: refusal if call.path == CHAT else Reply("{}")
    ask_each(seat("openai-api", server, model="gpt-5.5", effort="low"), [WITH_TOOLS] * 2)
    assert [call.path for call in server.calls] == [CHAT, RESPONSES, RESPONSES]
    assert server.calls[-1].tools == ["read_file"]


def test_behind_a_proxy_without_it_the_tools_go_with_a_warning(server):
    warnings = []
    server.answer = lambda call: Reply("{}") if call.path == CHAT else Reply("Not found", 404)
    ask_each(seat("openai-api", server, warn=warnings.append, model=None), [WITH_TOOLS] * 2)
    assert [call.path for call in server.calls] == [RESPONSES, CHAT, CHAT]
    assert ["without tools" in warning for warning in warnings] == [True]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (Reply('{"su', finish_reason="length"), FailureKind.CUT_OFF),
        (Reply("{}", finish_reason="content_filter"), FailureKind.FINAL),
        (Reply(status=429), FailureKind.RATE_LIMITED),
        (Reply("Your input exceeds the context window", 400), FailureKind.OVERFLOW),
        (Reply(raw=b"{}"), FailureKind.TRANSIENT),
        (Reply(""), FailureKind.TRANSIENT),
    ],
)
def test_its_failures_have_their_kinds(reply, kind, server):
    server.answer = lambda call: reply
    assert failure(seat("openai-api", server, model=None), WITH_TOOLS).kind is kind
    assert len(server.calls) == 1


def test_the_default_model_reads_the_repository_in_a_review(court, monkeypatch):
    def script(call):
        return raised_by([call.model])(call) if call.tool_results else READS

    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_BASE_URL", court.model.url)
    court.model.answer = script
    court.config.write_text('[[agent]]\nname = "gpt"\nvendor = "openai-api"')
    result = court.run("--context-mode", "repo", "--ci")
    assert (result.exit_code, "warning" in result.stderr) == (1, False)
    assert json.loads(result.stdout)["governance"]["tool_calls"][0]["decision"] == "allow"
    assert "def first(items)" in court.model.calls[1].tool_results[0]
    assert {call.path for call in court.model.calls if call.tools} == {RESPONSES}
