"""What a call to an agent CLI cost, and the most that it can."""

import json
from dataclasses import dataclass, replace
from decimal import Decimal

from impanel.config import AgentSpec
from impanel.domain.calls import Request, Usage
from impanel.jurors.agents.program import CliOutput, SignIn
from impanel.jurors.prices import FREE, Flat, Listed, Tariff, Tokens, ceiling

_OWN_WORDS = 4000  # tokens that a CLI adds to a prompt
_TOOL_RESULT_BYTES = 250_000


@dataclass(frozen=True, slots=True)
class Allowance:
    """The CLI stops once it has spent `usd`, which the last request can pass, up to `ceiling`."""

    usd: Decimal
    ceiling: Decimal
    tool_result_bytes: int


def tariff(spec: AgentSpec, sign_in: SignIn, printed_model: str = "") -> Tariff:
    if not sign_in.billed:
        return FREE
    if spec.price:
        return Flat(spec.price)
    model = printed_model or spec.model or sign_in.settings.get("model")
    return Listed(model if isinstance(model, str) else "", spec.adapter_key)


def spent(outcome: CliOutput, spec: AgentSpec, sign_in: SignIn) -> Usage:
    total = Usage(usd=None if sign_in.billed else Decimal(0))
    for model, usage in outcome.usage.items():
        prices = tariff(spec, sign_in, model)
        # A CLI's own figure is the better one: it saw each request, and its writes to the cache.
        if usage.usd is None or not isinstance(prices, Listed):
            tokens = Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens)
            usage = replace(usage, usd=prices.cost(tokens))
        total += usage
    return total


def allowance(
    request: Request, prompt: str, prices: Listed, longest_answer: int
) -> Allowance | None:
    """Room for a few requests of the largest size, counting a token for each byte."""
    tools = [(tool.name, tool.description, dict(tool.parameters)) for tool in request.tools]
    text = request.system + prompt + json.dumps([dict(request.schema), tools])
    read = len(text.encode(errors="replace")) + _OWN_WORDS
    first = ceiling(prices, read, longest_answer)
    answer = prices.cost(Tokens(output=longest_answer))
    if not first or not answer:
        return None
    usd = first * (4 if tools else 2)
    results = _TOOL_RESULT_BYTES if tools else 0
    written_before = int(usd / answer * longest_answer)
    last = ceiling(prices, read + results + written_before, longest_answer)
    return None if last is None else Allowance(usd, usd + last, results)
