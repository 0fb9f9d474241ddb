import asyncio

import httpx2
import pytest

from impanel.domain.calls import CallFailure
from impanel.jurors.agents.tool_server import serving
from tests.support.agent_clis import READ_FILE


async def call(url, name, token="right"):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name}}
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json"}
    async with httpx2.AsyncClient() as client:
        return await client.post(url, json=body, headers=headers)


def test_every_call_with_the_token_reaches_the_gate_and_none_without():
    seen = []

    async def gate(tool_call):
        seen.append(tool_call.name)
        return "Refused."

    async def main():
        async with serving([READ_FILE], gate, "right") as url:
            assert (await call(url, "read_file", "wrong")).status_code == 401
            assert "Refused." in (await call(url, "never_offered")).text
        with pytest.raises(httpx2.ConnectError):
            await call(url, "read_file")

    asyncio.run(main())
    assert seen == ["never_offered"]


def test_what_the_gate_raises_ends_the_call():
    async def gate(tool_call):
        raise CallFailure("too many tool calls")

    async def main():
        async with serving([READ_FILE], gate, "right") as url:
            await call(url, "read_file")
            await asyncio.sleep(60)

    with pytest.raises(CallFailure, match="too many"):
        asyncio.run(main())
