"""What a call to an agent CLI cost, and the most that it can."""

import json
from dataclasses import dataclass, replace
from decimal import Decimal

from impanel.config import AgentSpec
from impanel.domain.calls import Request, Usage
from impanel.jurors.agents.program import CliOutput, SignIn
from impanel.jurors.prices import FREE, FlatPrice, ListedPrice, Pricing, Tokens, max_cost

_CLI_OVERHEAD = 4000  # tokens that a CLI adds to a prompt
_ANSWER_FLOOR = 8_000  # tokens, since a CLI reasons unasked
_TOOL_RESULT_BYTES = 250_000


@dataclass(frozen=True, slots=True)
class CallBudget:
    """A call's budget. The CLI stops after `usd`; its last request can take it to `max_cost`."""

    usd: Decimal
    max_cost: Decimal
    tool_result_bytes: int
    longest_answer: int  # in tokens


def pricing(spec: AgentSpec, sign_in: SignIn, printed_model: str = "") -> Pricing:
    if not sign_in.billed:
        return FREE
    if spec.price:
        return FlatPrice(spec.price)
    model = printed_model or spec.model or sign_in.settings.get("model")
    return ListedPrice(model if isinstance(model, str) else "", spec.adapter_key)


def spent(outcome: CliOutput, spec: AgentSpec, sign_in: SignIn) -> Usage:
    total = Usage(usd=None if sign_in.billed else Decimal(0))
    for model, usage in outcome.usage.items():
        prices = pricing(spec, sign_in, model)
        # A CLI's own figure is the better one: it saw each request, and its writes to the cache.
        if usage.usd is None or not isinstance(prices, ListedPrice):
            tokens = Tokens(usage.input_tokens, usage.output_tokens, usage.cached_tokens)
            usage = replace(usage, usd=prices.cost(tokens))
        total += usage
    return total


def budget(
    request: Request, prompt: str, prices: ListedPrice, longest_answer: int
) -> CallBudget | None:
    """A budget for a few requests of the largest size, counting a token for each byte."""
    longest_answer = request.longest_answer(longest_answer, _ANSWER_FLOOR)
    tools = [(tool.name, tool.description, dict(tool.parameters)) for tool in request.tools]
    text = request.system + prompt + json.dumps([dict(request.schema), tools])
    read = len(text.encode(errors="replace")) + _CLI_OVERHEAD
    first = max_cost(prices, read, longest_answer)
    answer = prices.cost(Tokens(output=longest_answer))
    if not first or not answer:
        return None
    usd = first * (4 if tools else 2)
    results = _TOOL_RESULT_BYTES if tools else 0
    written_before = int(usd / answer * longest_answer)
    last = max_cost(prices, read + results + written_before, longest_answer)
    return None if last is None else CallBudget(usd, usd + last, results, longest_answer)
