"""A seated juror, with its settings and the tools that it may call."""

import asyncio
from dataclasses import dataclass, replace

from impanel.change import redact
from impanel.config import AgentSpec
from impanel.domain.calls import MAX_ANSWER_BYTES, Answer, CallFailure, Request, Silence, ToolCall
from impanel.domain.phases import Phase
from impanel.journal import Reply
from impanel.jurors.juror import Juror
from impanel.jury.requests import offers_tools, prompt, with_advice
from impanel.jury.spans import model_span, record_usage, tool_span
from impanel.tools import Toolbox

NO_MORE_TOOLS = "No more tool calls are allowed. Answer now, from what you have seen."


@dataclass(frozen=True, eq=False)
class Member:
    spec: AgentSpec
    juror: Juror
    toolbox: Toolbox

    @property
    def name(self) -> str:
        return self.spec.name

    def own_request(self, request: Request) -> Request:
        """The request with this member's tools for that phase, and in a review with its focus."""
        instruction = request.instruction
        if self.spec.focus and request.phase is Phase.REVIEW:
            focus = prompt("focus").replace("{focus}", redact(self.spec.focus))
            instruction = with_advice(instruction, focus)
        tools = self.toolbox.specs if offers_tools(request.phase) else ()
        return replace(request, instruction=instruction, tools=tools)

    async def exchange(
        self, request: Request, seconds: float, tool_calls: int, served: list[ToolCall]
    ) -> Reply:
        """Make one attempt. Only `ModelCaller` may, having checked the journal and the budget.

        `served` grows over all tries of a request, since a failed try's edits stay in place.
        """
        most = len(served) + tool_calls

        async def serve(call: ToolCall) -> str:
            if len(served) >= most:
                return NO_MORE_TOOLS
            served.append(call)
            return await self.run_tool(call)

        with model_span(self.juror.seat, request.phase) as span:
            async with asyncio.timeout(seconds):
                try:
                    answer = await self.juror.ask(request, serve)
                except Silence as silence:
                    if request.needs_words or not (request.turns or served):
                        raise
                    answer = Answer("", silence.usage)
            record_usage(span, answer.usage)
            if len(answer.text.encode(errors="replace")) > MAX_ANSWER_BYTES:
                raise CallFailure("its answer is over the limit of 4 MB", usage=answer.usage)
        return Reply(answer, tuple(served))

    async def run_tool(self, call: ToolCall) -> str:
        known = any(spec.name == call.name for spec in self.toolbox.specs)
        with tool_span(self.name, call.name if known else "unknown"):  # else it is a model's text
            return await asyncio.to_thread(self.toolbox.run, call)
