"""The embedded juror: an API juror whose server starts at the first call and ends with it."""

import asyncio
import json
import secrets
import sys
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from dataclasses import replace
from decimal import Decimal
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from impanel.config import AgentSpec
from impanel.domain.calls import Answer, CallFailure, Request
from impanel.domain.review import Seat
from impanel.jurors import process
from impanel.jurors.api import ApiJuror
from impanel.jurors.embedded.weights import find_weights
from impanel.jurors.juror import RunTool
from impanel.jurors.secrecy import without_forge_tokens

_SERVER = (sys.executable, "-P", str(Path(__file__).with_name("server.py")))
_KEY = "EMBEDDED_KEY"
_OUTPUT_TOKENS = 8_000  # a small model can repeat itself until its context is full


class EmbeddedJuror:
    def __init__(
        self,
        spec: AgentSpec,
        env: Mapping[str, str],
        warn: Callable[[str], None],
        confirm: Callable[[str], bool],
    ) -> None:
        if not (find_spec("xllamacpp") and find_spec("huggingface_hub")):
            raise CallFailure("an embedded model needs an extra: pip install 'impanel[local]'")
        self._weights = find_weights(spec.effective_model or "", confirm)
        self.seat = Seat(spec.name, spec.vendor, spec.effective_model or "")
        self.provider = "embedded"  # all of them share this machine's processors
        self.concurrency = spec.concurrency or 1
        self._spec = spec
        self._env = without_forge_tokens(env)
        self._warn = warn
        self._started: asyncio.Task[ApiJuror] | None = None
        self._server: asyncio.Task[process.ProcessResult] | None = None
        self._held = AsyncExitStack()

    def worst_case(self, request: Request) -> Decimal:
        return Decimal(0)

    async def ask(self, request: Request, run_tool: RunTool) -> Answer:
        self._started = self._started or asyncio.create_task(self._start())
        juror = await asyncio.shield(self._started)  # loading goes on if this call times out
        try:
            return await juror.ask(request, run_tool)
        except CallFailure:
            self._check_server()  # its death explains more than a broken connection does
            raise

    async def close(self) -> None:
        if self._started:
            await _end(self._started)
        await self._held.aclose()
        self._started = self._server = None

    async def _start(self) -> ApiJuror:
        folder = self._held.enter_context(TemporaryDirectory(prefix="impanel-"))
        key = secrets.token_urlsafe(32)
        settings = json.dumps({"model": str(self._weights), "key": key}).encode()
        running = process.run(_SERVER, env=self._env, cwd=folder, stdin=settings)
        self._server = asyncio.create_task(running)
        self._held.push_async_callback(_end, self._server)
        address = Path(folder, "address")
        while not address.exists():
            await asyncio.wait([self._server], timeout=0.05)
            self._check_server()
        served = replace(
            self._spec,
            adapter="local",
            model=self._weights.name,
            endpoint=address.read_text(),
            api_key_env=_KEY,
            price=None,
            max_tokens=self._spec.max_tokens or _OUTPUT_TOKENS,
        )
        juror = ApiJuror(served, {_KEY: key}, self._warn)
        self._held.push_async_callback(juror.close)
        return juror

    def _check_server(self) -> None:
        if self._server and self._server.done():
            done = self._server.result()
            why = done.complaint or "it may have run out of memory"
            raise CallFailure(f"llama.cpp stopped with {done.code} on {self._weights.name}: {why}")


async def _end(task: asyncio.Task[object]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)
