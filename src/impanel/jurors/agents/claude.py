"""Claude Code."""

import json
import sys
from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from impanel.config import AgentSpec
from impanel.domain.calls import Usage
from impanel.domain.foreign import string, table, user_file
from impanel.jurors.agents.output import events, total
from impanel.jurors.agents.program import (
    BASE_VARIABLES,
    GATE,
    GATE_HEADERS,
    GOOGLE_CLOUD,
    CliCall,
    CliOutput,
    Environment,
    Launch,
    Program,
    SignIn,
    home,
    pick,
)

_LONGEST_ANSWER = 32_000

_ROUTING = (
    "CLAUDE_CONFIG_DIR", "CLAUDE_CODE_CLIENT_CERT", "CLAUDE_CODE_CLIENT_KEY*",
    "ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_*MODEL",
    "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",  # some gateways refuse them
)  # fmt: skip
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_HELPERS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
_CLOUDS = {
    "BEDROCK": ("Amazon Bedrock", ("AWS_*", "ANTHROPIC_BEDROCK_*")),
    "ANTHROPIC_AWS": ("AWS", ("AWS_*", "ANTHROPIC_AWS_*")),
    "VERTEX": ("Vertex AI", (*GOOGLE_CLOUD, "CLOUD_ML_REGION", "*VERTEX_*")),
    "FOUNDRY": ("Microsoft Foundry", ("AZURE_CLIENT_*", "AZURE_TENANT_ID", "ANTHROPIC_FOUNDRY_*")),
}
_FLAGS = (
    "-p", "--output-format", "json", "--tools", "", "--setting-sources", "",
    "--strict-mcp-config", "--permission-mode", "dontAsk", "--disable-slash-commands",
    "--no-session-persistence",
)  # fmt: skip
_SWITCHES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or "@path" in a diff inlines that file
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK": "1",  # it would be a retry
    "CLAUDE_CODE_MAX_RETRIES": "0",
    "DISABLE_AUTO_COMPACT": "1",  # it would replace the change with a summary
    "ENABLE_TOOL_SEARCH": "false",
}


def sign_in(spec: AgentSpec, env: Environment) -> SignIn:
    folder = Path(env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude")
    settings = user_file(folder / "settings.json")
    chosen = {name: str(value) for name, value in table(settings, "env").items()}
    given = {**env, **chosen}
    base = SignIn(
        fix="run `claude auth login`, or set ANTHROPIC_API_KEY",
        variables=pick(given, *BASE_VARIABLES, *_ROUTING),
        settings=pick(settings, "model", "modelOverrides"),
    )
    if spec.api_key_env:
        return base.with_key(spec.api_key_env, "ANTHROPIC_API_KEY", env)
    base = replace(base, settings={**base.settings, **pick(settings, *_HELPERS)})
    for word, (cloud, patterns) in _CLOUDS.items():
        if given.get(switch := f"CLAUDE_CODE_USE_{word}", "").lower() in ("1", "true", "yes"):
            needed = pick(given, switch, "CLAUDE_CODE_SKIP_*_AUTH", *patterns)
            return base.paid_by(f"your {cloud} account", needed)

    # A key in the settings or a gateway's token comes first. Others may be set for another program.
    for_gateway = pick(env, "ANTHROPIC_AUTH_TOKEN") if given.get("ANTHROPIC_BASE_URL") else {}
    if keys := for_gateway | pick(chosen, *_KEYS):
        return base.paid_by(f"the API key in {min(keys)}", keys)
    if settings.get("apiKeyHelper"):
        return base.paid_by("the API key from Claude's apiKeyHelper", {})
    state = user_file(Path(env.get("CLAUDE_CONFIG_DIR") or home(env)) / ".claude.json")
    token = pick(given, "CLAUDE_CODE_OAUTH_TOKEN")
    if token or _subscribed(folder, state):
        return base.paid_by("your Claude subscription", token, billed=False)
    if keys := pick(env, *_KEYS):
        return base.paid_by(f"the API key in {min(keys)}", keys)
    if state.get("primaryApiKey") or (sys.platform == "darwin" and state.get("oauthAccount")):
        return base.paid_by("your Anthropic Console account", {})
    return base


def _subscribed(folder: Path, state: dict[str, Any]) -> bool:
    # On macOS the token is in the keychain, and only the account's description is in a file.
    plan = string(state, "oauthAccount", "billingType")
    in_keychain = sys.platform == "darwin" and "subscription" in plan
    return in_keychain or "claudeAiOauth" in user_file(folder / ".credentials.json")


def launch(call: CliCall) -> Launch:
    # Without a timeout it gives up on a tool after a minute, which a proof or a check can take.
    patience = call.spec.timeout * 1000
    gate = {"type": "http", "url": call.gate_url, "headers": GATE_HEADERS, "timeout": patience}
    valued = {
        "--mcp-config": json.dumps({"mcpServers": {GATE: gate} if call.gate_url else {}}),
        "--allowedTools": call.gate_url and f"mcp__{GATE}",
        "--settings": call.file("settings.json", json.dumps(call.sign_in.settings)),
        "--system-prompt-file": call.file("system.md", call.system),
        "--json-schema": call.schema and json.dumps(_lenient(call.schema)),
        "--max-budget-usd": call.budget,
        "--model": call.spec.model,
        "--effort": call.spec.effort,
    }
    args = [word for flag, value in valued.items() if value for word in (flag, str(value))]
    variables = {
        "ANTHROPIC_BASE_URL": (call.spec.endpoint or "").rstrip("/").removesuffix("/v1"),
        "CLAUDE_CODE_MAX_OUTPUT_TOKENS": call.longest_answer and str(call.longest_answer),
    }
    return Launch(
        [*_FLAGS, *args, *call.spec.extra_args], call.prompt, _SWITCHES | pick(variables, "*")
    )


def _lenient(schema: Mapping[str, Any]) -> dict[str, Any]:
    """The schema with only the first key of each object required. Our own reader judges the rest.

    The CLI pays for up to five more tries while a required key is missing, then gives nothing.
    """
    inner = {key: _lenient(it) if isinstance(it, Mapping) else it for key, it in schema.items()}
    return inner | {"required": schema["required"][:1]} if "required" in schema else inner


def read(output: str) -> CliOutput | None:
    results = [
        event for event in events(output) if event.get("type") == "result" or "result" in event
    ]
    if not results:
        return None
    result = results[-1]
    text, usage = string(result, "result"), _usage(result)
    # `is_error` can be true beside the subtype "success".
    if result.get("is_error") or result.get("subtype", "success") != "success":
        status = f"status {code}: " if (code := result.get("api_error_status")) else ""
        reason = text or result.get("errors") or result.get("subtype")
        return CliOutput(error=f"{status}{reason}", usage=usage)
    if result.get("stop_reason") in ("max_tokens", "refusal"):
        return CliOutput(error=f"the answer stopped for {result['stop_reason']}", usage=usage)
    structured = result.get("structured_output")
    return CliOutput(text if structured is None else json.dumps(structured), usage=usage)


def _usage(result: dict[str, Any]) -> dict[str, Usage]:
    counts, cost = table(result, "usage"), result.get("total_cost_usd")
    cached = total(counts, "cache_read_input_tokens")
    usage = Usage(
        total(counts, "input_tokens", "cache_creation_input_tokens") + cached,
        total(counts, "output_tokens"),
        cached,
        Decimal(str(round(cost, 9))) if isinstance(cost, int | float) else None,
    )
    return {next(iter(table(result, "modelUsage")), ""): usage}


CLAUDE = Program(
    "claude",
    sign_in,
    launch,
    read,
    longest_answer=_LONGEST_ANSWER,
    harmless=(
        r"--(model|fallback-model|effort|betas|max-turns|max-budget-usd|append-system-prompt"
        r"|name|debug-file)=.*|--(verbose|bare|restricted|no-chrome)"
    ),
    superseded=(
        r"-p|--(print|strict-mcp-config|safe-mode|no-session-persistence|disable-slash-commands)"
        r"|--(tools|setting-sources)=|--permission-mode=(dontAsk|plan|default|manual)"
        r"|--(output-format|disallowed-tools|disallowedTools)=.*"
    ),
)
