"""One juror's line to its provider, and what it has learnt that the provider refuses."""

import re
from collections.abc import Callable, Sequence
from dataclasses import astuple, replace
from enum import StrEnum
from typing import Any, cast

from pydantic_ai import exceptions as errors
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from impanel.config import AgentSpec
from impanel.domain.calls import Answer, Request, Usage
from impanel.jurors.api import failures, messages
from impanel.jurors.api.http import Client
from impanel.jurors.api.target import Target
from impanel.jurors.juror import transcript
from impanel.jurors.prices import Tokens


class Extra(StrEnum):
    """What a request can do without."""

    USUAL_WIRE = "its usual format, for a request with tools"
    SCHEMA = "a response schema"
    TOOLS = "tools"
    EFFORT = "`effort`"
    LONG_ANSWERS = "long answers"


_MENTIONS = {
    Extra.USUAL_WIRE: r"/v1/responses|OpenAIResponsesModel",  # in OpenAI's words, and the library's
    Extra.SCHEMA: r"response.?format|schema|structured|grammar|json.mode|output_config\.format",
    Extra.TOOLS: r"tool|function.call",
    Extra.EFFORT: r"effort|thinking|reasoning",
    Extra.LONG_ANSWERS: r"max.?(completion.?|output.?)?tokens",
}
_REFUSING = (400, 404, 422, 500, 501)  # OpenRouter refuses with 404, llama.cpp with 500
_NO_SUCH_PATH = (404, 405, 501)
_SHORT_ANSWER = 4_096  # tokens, which even old models can write
_MOST_TOKENS = 10**9  # a count past this is a server's fault, and would wreck the ledger


class ModelConnection:
    def __init__(
        self,
        wires: Sequence[Callable[[Target, Client], Model[Any]]],
        spec: AgentSpec,
        target: Target,
        cap: int | None,
        warn: Callable[[str], None],
    ) -> None:
        self._http = Client(target)
        models = [connect(target, self._http) for connect in wires]
        self._model, self._tools_model = models[0], models[-1]
        self._spec = spec
        self._target = target
        self._cap = cap
        self._warn = warn
        self._refused: set[Extra] = set()
        if spec.effort and not self._model.profile.get("supports_thinking"):
            self._remember({Extra.EFFORT})

    async def ask(self, request: Request) -> Answer:
        response = await self._respond(request)
        answer = messages.answer(response, self._usage(request, response))
        cut = self._target.provider.may_truncate and failures.truncation(request, answer)
        if failure := cut or failures.defect(response, answer):
            raise failure
        return answer

    async def close(self) -> None:
        await self._http.aclose()

    async def _respond(self, request: Request) -> ModelResponse:
        """A refusal costs nothing, so asking again without what was refused is the same attempt."""
        dropped: set[Extra] = set()
        while True:
            extras = self._extras(request, self._refused | dropped)
            try:
                response = await self._send(request, extras)
            # The SDKs meet a body of the wrong shape with whichever error comes first.
            except Exception as error:  # noqa: BLE001
                if not (refused := self._refusal(error, extras)):
                    raise failures.failure(error, self._target) from None
                dropped.add(refused)
            else:
                self._remember(dropped)  # only now is it known that they were the cause
                return response

    def _refusal(self, error: Exception, extras: set[Extra]) -> Extra | None:
        no_path = isinstance(error, errors.ModelHTTPError) and error.status_code in _NO_SUCH_PATH
        if no_path and self._model_for(extras) is not self._model:
            return Extra.TOOLS  # a proxy that serves only the usual format
        return _refused(error, extras)

    def _model_for(self, extras: set[Extra]) -> Model[Any]:
        diverted = Extra.TOOLS in extras and Extra.USUAL_WIRE not in extras
        return self._tools_model if diverted else self._model

    def _extras(self, request: Request, refused: set[Extra]) -> set[Extra]:
        tools = request.tools and Extra.TOOLS not in refused
        able = self._model.profile.get("supports_json_schema_output", False)
        fits = self._target.provider.schema_with_tools or not tools
        wanted = {
            Extra.USUAL_WIRE: tools and self._target.provider.tools_wire,
            Extra.SCHEMA: request.schema and able and fits,
            Extra.TOOLS: tools,
            Extra.EFFORT: self._spec.effort,
            Extra.LONG_ANSWERS: self._cap and not self._spec.max_tokens,
        }
        return {extra for extra, wish in wanted.items() if wish} - refused

    async def _send(self, request: Request, extras: set[Extra]) -> ModelResponse:
        request = replace(
            request,
            schema=request.schema if Extra.SCHEMA in extras else {},
            tools=request.tools if Extra.TOOLS in extras else (),
        )
        marks = self._target.provider.cache_points
        # Writing to the cache costs extra, and only a tool loop reads the material again.
        loop = marks and bool(request.tools)
        short = self._spec.max_tokens or (self._cap and _SHORT_ANSWER)
        settings = {
            "max_tokens": self._cap if Extra.LONG_ANSWERS in extras else short,
            "temperature": self._spec.temperature,
            "thinking": self._spec.effort if Extra.EFFORT in extras else None,
            "anthropic_cache_instructions": marks or None,
            "anthropic_cache_messages": (loop and bool(request.turns)) or None,
        }
        return await model_request(
            self._model_for(extras),
            messages.messages(request, self._model.system, cache_point=loop),
            model_settings=cast(
                ModelSettings, {k: v for k, v in settings.items() if v is not None}
            ),
            model_request_parameters=messages.parameters(request),
            instrument=False,  # its spans would hold the code under review
        )

    def _remember(self, refused: set[Extra]) -> None:
        for extra in sorted((refused - self._refused) & {Extra.TOOLS, Extra.EFFORT}):
            name = self._spec.name
            self._warn(f"agent '{name}': its model is asked without {extra}, which it refuses")
        self._refused |= refused

    def _usage(self, request: Request, response: ModelResponse) -> Usage:
        used = response.usage
        tokens = Tokens(
            used.input_tokens, used.output_tokens, used.cache_read_tokens, used.cache_write_tokens
        )
        if not used.total_tokens or not all(0 <= n < _MOST_TOKENS for n in astuple(tokens)):
            tokens = Tokens.estimated(len(transcript(request)), len(response.text or ""))
        usd = self._target.tariff.cost(tokens)
        return Usage(tokens.input, tokens.output, tokens.cache_read, usd)


def _refused(error: Exception, extras: set[Extra]) -> Extra | None:
    """The one of `extras` that the error speaks of, if it is a refusal."""
    if isinstance(error, errors.ModelHTTPError):
        words = str(error.body) if error.status_code in _REFUSING else ""
    elif isinstance(error, errors.UserError | errors.ModelRequestRejectedError):
        words = str(error)  # pydantic-ai knows beforehand
    else:
        return None
    if failures.is_overflow(error):
        return None
    named = (e for e in Extra if e in extras and re.search(_MENTIONS[e], words, re.IGNORECASE))
    return next(named, None)
