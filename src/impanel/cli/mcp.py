"""impanel mcp"""

import asyncio
from decimal import Decimal
from pathlib import Path

import click

from impanel.cli.jury_flags import cache_dir_option, max_cost_option
from impanel.cli.options import profile_option
from impanel.cli.settings import config_option
from impanel.governance import load_profile


@click.command("mcp")
@config_option
@profile_option
@max_cost_option
@cache_dir_option
def command(
    config_file: Path | None, profile: str | None, max_cost: Decimal | None, cache_dir: Path | None
) -> None:
    """Offer `review` and `context` as MCP tools for this repository, on standard input and output.

    The flags apply to every call, and the calling agent cannot change them.
    """
    from impanel.mcp_server import McpServer, serve

    rules = None if profile is None else load_profile(profile)
    asyncio.run(serve(McpServer(config_file, rules, max_cost, cache_dir)))
