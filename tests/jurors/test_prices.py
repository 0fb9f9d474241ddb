import json
from dataclasses import replace
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from impanel.config import VENDORS, Price
from impanel.jurors.prices import ListedPrice, Tokens, max_cost
from tests.support import scripted_model
from tests.support.asking import MODELS, REQUEST, ask, seat
from tests.support.scripted_model import Reply, ScriptedModel

HOSTED = [vendor for vendor in MODELS if vendor != "local"]
SONNET = ListedPrice("claude-sonnet-4-5", "anthropic")


def test_cached_input_has_its_own_prices():
    tokens = Tokens(input=100_000, output=1_000, cache_read=50_000, cache_write=40_000)
    assert SONNET.cost(tokens) == Decimal("0.03") + Decimal("0.015") * 2 + Decimal("0.15")


@given(
    st.sampled_from(
        [SONNET, ListedPrice("gemini-2.5-pro", "google"), ListedPrice("gpt-5.5", "openai")]
    ),
    st.builds(Tokens, *[st.integers(0, 400_000)] * 4),
    st.integers(0, 400_000),
)
def test_no_use_of_the_cache_passes_the_ceiling(pricing, tokens, spare):
    assert pricing.cost(tokens) <= max_cost(pricing, tokens.input + spare, tokens.output)


@pytest.mark.parametrize("vendor", HOSTED)
@pytest.mark.parametrize("limit", [None, 100, 3_000])
def test_a_token_for_each_byte_and_the_longest_answer_stay_under_the_worst_case(vendor, limit):
    request = replace(REQUEST, material="語" * 5_000, answer_limit=limit)

    def dearest(call):
        body = call.body.get("generationConfig", call.body)
        [cap] = (value for name, value in body.items() if name.startswith("max"))
        return Reply("{}", tokens=scripted_model.Tokens(len(call.text.encode()) + 500, cap))

    with ScriptedModel(dearest) as server:
        juror = seat(vendor, server)
        assert 0 < ask(juror, request).usage.usd <= juror.worst_case(request)


@pytest.mark.parametrize("effort", ["low", "medium", "high"])
def test_the_shortest_answer_leaves_room_beyond_the_reasoning(effort):
    with ScriptedModel(lambda call: Reply("{}")) as server:
        juror = seat("anthropic-api", server, model="claude-haiku-4-5", effort=effort)
        ask(juror, replace(REQUEST, answer_limit=100))
    [body] = (call.body for call in server.calls)
    assert 1_500 < body["max_tokens"] - body["thinking"]["budget_tokens"] <= 2_000


@pytest.mark.parametrize("vendor", HOSTED)
def test_each_default_model_has_a_price(vendor):
    assert seat(vendor, model=VENDORS[vendor].model).worst_case(REQUEST) > 0


@pytest.mark.parametrize(
    ("vendor", "keys", "known"),
    [
        ("local", {"model": "gpt-5.5"}, 0),
        ("openai-compatible", {"endpoint": "http://[::1]:8000/v1"}, 0),
        ("openai-compatible", {"endpoint": "https://models.invalid/v1", "model": "gpt-5.5"}, None),
        ("openai-api", {"model": "unheard-of"}, None),
        ("openai-api", {"model": "unheard-of", "price": Price(Decimal(0), Decimal(0))}, 0),
        ("cli", {"command": "cat"}, None),
    ],
)
def test_free_is_not_the_same_as_unknown(vendor, keys, known):
    assert seat(vendor, **keys).worst_case(REQUEST) == known


def test_a_compatible_server_is_priced_by_its_address():
    juror = seat("openai-compatible", endpoint="https://api.deepseek.com", model="deepseek-chat")
    assert juror.worst_case(REQUEST) > 0


@pytest.mark.parametrize(("vendor", "completion"), [("xai-api", 10), ("openai-api", 100)])
def test_reasoning_is_paid_for_once(vendor, completion):
    usage = {"prompt_tokens": 50, "completion_tokens": completion, "total_tokens": 150}
    usage["completion_tokens_details"] = {"reasoning_tokens": 90}
    raw = json.dumps({"choices": [{"message": {"content": "{}"}}], "usage": usage}).encode()
    with ScriptedModel(lambda call: Reply(raw=raw)) as server:
        assert ask(seat(vendor, server)).usage.output_tokens == 100


def test_a_paid_call_whose_server_does_not_count_is_not_free():
    raw = json.dumps({"choices": [{"message": {"content": "x" * 400}}]}).encode()
    with ScriptedModel(lambda call: Reply(raw=raw)) as server:
        usage = ask(seat("local", server, price=Price(Decimal(0), Decimal(10)))).usage
    assert usage.usd == Decimal("0.001")
