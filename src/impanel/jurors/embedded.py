"""The embedded juror: a GGUF model on a llama.cpp server that starts at the first call."""

import asyncio
import json
import os
import re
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
from impanel.jurors.juror import RunTool
from impanel.jurors.prices import Tokens
from impanel.jurors.secrecy import without_forge_tokens

_SERVER = (sys.executable, "-P", str(Path(__file__).with_name("llama_server.py")))
_KEY = "EMBEDDED_KEY"
_OUTPUT_TOKENS = 8_000  # a small model can repeat itself until its context is full
_HUB_FILE = re.compile(r"(\w[\w.-]*/[\w.-]+)[/:](.+\.gguf)")


class EmbeddedJuror:
    takes_tools = True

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
        self._resources = AsyncExitStack()

    def price(self, tokens: Tokens) -> Decimal:
        return Decimal(0)

    def worst_case(self, request: Request) -> Decimal:
        return Decimal(0)

    async def ask(self, request: Request, run_tool: RunTool) -> Answer:
        self._started = self._started or asyncio.create_task(self._start())
        juror = await asyncio.shield(self._started)  # loading goes on if this call times out
        try:
            return await juror.ask(request, run_tool)
        except CallFailure:
            self._check_server()  # if it stopped, that explains the failure better
            raise

    async def close(self) -> None:
        if self._started:
            await _cancel(self._started)
        await self._resources.aclose()
        self._started = self._server = None

    async def _start(self) -> ApiJuror:
        folder = self._resources.enter_context(TemporaryDirectory(prefix="impanel-"))
        key = secrets.token_urlsafe(32)
        settings = json.dumps({"model": str(self._weights), "key": key}).encode()
        running = process.run(_SERVER, env=self._env, cwd=folder, stdin=settings)
        self._server = asyncio.create_task(running)
        self._resources.push_async_callback(_cancel, self._server)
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
        self._resources.push_async_callback(juror.close)
        return juror

    def _check_server(self) -> None:
        if self._server and self._server.done():
            done = self._server.result()
            why = done.error_tail or "it may have run out of memory"
            raise CallFailure(f"llama.cpp stopped with {done.code} on {self._weights.name}: {why}")


async def _cancel(task: asyncio.Task[object]) -> None:
    task.cancel()
    await asyncio.gather(task, return_exceptions=True)


def find_weights(model: str, confirm: Callable[[str], bool]) -> Path:
    """Find or download a model's GGUF file, or raise `CallFailure`."""
    path = Path(os.path.expanduser(model)).absolute()  # noqa: PTH111
    if os.path.isfile(path):  # noqa: PTH113
        return path
    if named := _HUB_FILE.fullmatch(model):
        return _download(named[1], named[2], confirm)
    raise CallFailure(f"there is no file {model}; set `model` to a file or OWNER/REPO/FILE.gguf")


def _download(repo: str, file: str, confirm: Callable[[str], bool]) -> Path:
    import httpx2
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        if isinstance(cached := try_to_load_from_cache(repo, file), str):
            return Path(cached)
        if not confirm(f"Download {file} from huggingface.co/{repo}? It may be many gigabytes."):
            raise CallFailure(
                f"{file} is not downloaded yet; run impanel at a terminal and agree, "
                f"or run: hf download {repo} {file}"
            )
        return Path(hf_hub_download(repo, file))  # it draws the progress bar, and resumes
    except (OSError, ValueError, httpx2.HTTPError) as error:
        why = " ".join(str(error).split())[:300]
        raise CallFailure(f"cannot download {file} from {repo}: {why}") from error
