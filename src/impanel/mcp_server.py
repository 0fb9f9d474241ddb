"""The MCP server. Its tools' arguments name a change, and never a file, command or setting."""

import asyncio
import json
import sys
from collections.abc import Iterable
from decimal import Decimal
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import mcp.types
from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from impanel import report
from impanel.api import review_async
from impanel.change import read_change
from impanel.domain.errors import ConfigError, ImpanelError, InputError
from impanel.domain.text import printable, read_settings_if_any
from impanel.governance import SafetyProfile
from impanel.pipeline.context_lookup import context_json, look_up_context
from impanel.report.progress import LineWriter, progress_line
from impanel.report.proofs import abridged
from impanel.tools import object_schema

_TEST_LINES = 100  # a result must fit into the calling agent's context
_REVISION = {"type": "string", "pattern": r"^[^\x00-\x1f]{1,500}$"}
_CHANGE: dict[str, dict[str, Any]] = {
    "base": _REVISION | {"description": "Compare this branch and its uncommitted work with this"},
    "staged": {"type": "boolean", "description": "What is staged for the next commit"},
    "commit": _REVISION | {"description": "One commit, against its first parent"},
    "commits": _REVISION | {"description": "A range, as A..B"},
    "diff": {"type": "string", "description": "The text of a unified diff"},
}
_NAMING = (
    "Name the change by one argument at most. With none, it is this branch and its uncommitted "
    "work, against the default branch."
)
_TOOLS = {
    "review": mcp.types.Tool(
        name="review",
        description="Put a change before a jury of models, as before a commit. Mend each finding "
        "that blocks; `impanel prove` runs their tests again. An error means that there was no "
        f"complete review, which is no pass. It can take minutes. {_NAMING}",
        input_schema=dict(object_schema(**_CHANGE, format={"enum": ["json", "markdown"]})),
        annotations=mcp.types.ToolAnnotations(read_only_hint=True, open_world_hint=True),
    ),
    "context": mcp.types.Tool(
        name="context",
        description="The code that a change may have forgotten: the callers, twins, definitions "
        f"and tests that its diff leaves out. No model is asked. {_NAMING}",
        input_schema=dict(
            object_schema(
                **_CHANGE, budget={"type": "integer", "minimum": 0, "description": "In tokens"}
            )
        ),
        annotations=mcp.types.ToolAnnotations(read_only_hint=True, open_world_hint=False),
    ),
}


class McpServer:
    """Answers tool calls with the settings given at its start. It never prompts anyone."""

    def __init__(
        self,
        config: Path | None,
        profile: SafetyProfile | None,
        max_cost: Decimal | None,
        cache_dir: Path | None,
    ) -> None:
        self._config = config
        self._profile = profile
        self._max_cost = max_cost
        self._cache_dir = cache_dir
        self._config_text = config and read_settings_if_any(config)
        if config and self._config_text is None:
            raise ConfigError(f"the configuration file {config} does not exist")
        self._one_review = asyncio.Lock()  # so that the same call twice is paid for once

    async def call(self, name: str, given: dict[str, Any]) -> mcp.types.CallToolResult:
        arguments = {key: value for key, value in given.items() if value is not None}
        try:
            if name not in _TOOLS:
                raise InputError(f"there is no such tool, only {' and '.join(_TOOLS)}")
            schema = Draft202012Validator(_TOOLS[name].input_schema)
            if fault := best_match(schema.iter_errors(arguments)):
                raise InputError(f"wrong arguments: {fault.message[:500]}")
            # A named file needs no trust, and the calling agent may be able to write it.
            if self._config and read_settings_if_any(self._config) != self._config_text:
                raise ConfigError(f"{self._config} has changed; a person must restart this server")
            if name == "review":
                return await self._review(**arguments)
            return await asyncio.to_thread(self._context, **arguments)
        except ImpanelError as error:
            return _result(f"error: {printable(str(error))}", failed=True)

    async def _review(self, format: str = "json", **change: Any) -> mcp.types.CallToolResult:
        async with self._one_review:
            found = await review_async(
                config=self._config,
                profile=self._profile,
                max_cost=self._max_cost,
                cache=True,
                cache_dir=self._cache_dir,
                observe=LineWriter(sys.stderr, progress_line),
                **change,
            )
        text = report.render(abridged(found, _TEST_LINES) if format == "json" else found, format)
        return _result(text, is_json=format == "json", failed=not found.outcome.complete)

    def _context(
        self, budget: int | None = None, diff: str | None = None, **revisions: Any
    ) -> mcp.types.CallToolResult:
        data = None if diff is None else diff.encode(errors="replace")
        read = partial(read_change, Path.cwd(), diff=data, **revisions)
        context, budget = look_up_context(read, budget and int(budget), self._config, _warn)
        return _result(report.to_json(context_json(context, budget)), is_json=True)


def _warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def _result(text: str, *, is_json: bool = False, failed: bool = False) -> mcp.types.CallToolResult:
    return mcp.types.CallToolResult(
        content=[mcp.types.TextContent(text=text.encode(errors="replace").decode())],
        is_error=failed,
        **({"structured_content": json.loads(text)} if is_json else {}),
    )


async def serve(tools: McpServer) -> None:
    """Serve on standard input and output until the client leaves. Other output goes to stderr."""

    async def list_tools(_: Any, __: Any) -> mcp.types.ListToolsResult:
        return mcp.types.ListToolsResult(tools=list(_TOOLS.values()))

    async def call_tool(_: Any, call: mcp.types.CallToolRequestParams) -> mcp.types.CallToolResult:
        return await tools.call(call.name, call.arguments or {})

    server: Server[Any] = Server(
        "impanel", version=version("impanel"), on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())
