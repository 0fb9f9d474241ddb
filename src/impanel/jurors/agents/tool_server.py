"""Our tools as an MCP server on loopback, for the length of one call."""

import asyncio
import secrets
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import mcp.types
import uvicorn
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from impanel.domain.calls import ToolCall, ToolSpec
from impanel.jurors.agents.program import GATE
from impanel.jurors.juror import RunTool


class _Listener(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the review handles signals itself


@asynccontextmanager
async def serving(tools: Sequence[ToolSpec], run_tool: RunTool, token: str) -> AsyncIterator[str]:
    """Serve the tools and yield the URL. An error in `run_tool` ends the block and is raised."""
    broken: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def list_tools(_: Any, __: Any) -> mcp.types.ListToolsResult:
        listed = [
            mcp.types.Tool(name=t.name, description=t.description, input_schema=dict(t.parameters))
            for t in tools
        ]
        return mcp.types.ListToolsResult(tools=listed)

    async def call_tool(_: Any, call: mcp.types.CallToolRequestParams) -> mcp.types.CallToolResult:
        try:
            text = await run_tool(ToolCall(call.name, call.arguments or {}))
        except Exception as error:  # noqa: BLE001 - raised below; the library would swallow it
            if not broken.done():
                broken.set_exception(error)
            return mcp.types.CallToolResult(content=[], is_error=True)
        return mcp.types.CallToolResult(content=[mcp.types.TextContent(text=text)])

    server: Server[Any] = Server(GATE, on_list_tools=list_tools, on_call_tool=call_tool)
    sessions = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        given = Headers(scope=scope).get("authorization", "")
        known = secrets.compare_digest(given.encode(), f"Bearer {token}".encode())
        respond = sessions.handle_request if known else Response(status_code=401)
        await respond(scope, receive, send)

    listener = _Listener(
        uvicorn.Config(
            app, lifespan="off", ws="none", log_config=None, log_level="critical", access_log=False
        )
    )

    async def watch() -> None:
        await broken

    with socket.create_server(("127.0.0.1", 0)) as port:
        url = f"http://127.0.0.1:{port.getsockname()[1]}/mcp"
        listening = asyncio.create_task(listener.serve([port]))
        try:
            async with sessions.run(), asyncio.TaskGroup() as group:
                watching = group.create_task(watch())
                yield url
                if not broken.done():
                    watching.cancel()
        except ExceptionGroup as errors:
            raise _first(errors) from None
        finally:
            listener.should_exit = listener.force_exit = True
            await listening


def _first(error: Exception) -> Exception:
    return _first(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error
