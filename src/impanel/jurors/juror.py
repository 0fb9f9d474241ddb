"""The interface of a juror."""

from collections.abc import Awaitable, Callable
from decimal import Decimal
from typing import Protocol

from impanel.domain.calls import Answer, Request, ToolCall
from impanel.domain.review import Seat
from impanel.jurors.prices import Tokens

RunTool = Callable[[ToolCall], Awaitable[str]]


class Juror(Protocol):
    @property
    def seat(self) -> Seat: ...

    @property
    def provider(self) -> str:
        """The key under which jurors share one limit on calls at once."""

    @property
    def concurrency(self) -> int:
        """How many calls the provider is given at once, until it asks for fewer."""

    @property
    def takes_tools(self) -> bool: ...

    def price(self, tokens: Tokens) -> Decimal | None:
        """The price of one call with these tokens, in USD; None if no price is known."""

    def worst_case(self, request: Request) -> Decimal | None:
        """The most that one `ask` can cost in USD; None for a paid model with no known price.

        It falls with the request's `answer_limit` only as far as `ask` keeps to that.
        """

    async def ask(self, request: Request, run_tool: RunTool) -> Answer:
        """Make one attempt, or raise `CallFailure`.

        The caller does the retries, and cancels on a timeout. A model API hands its tool calls
        back in the answer; a program with a loop of its own passes each to `run_tool`.
        """

    async def close(self) -> None: ...


def transcript(request: Request) -> str:
    parts = [request.system, request.prompt]
    for turn in request.turns:
        parts += [f"You answered:\n{turn.answer.text}", *turn.results, turn.reply]
    return "\n\n".join(filter(None, parts))
