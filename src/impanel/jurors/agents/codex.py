"""Codex."""

import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from impanel.config import AgentSpec
from impanel.domain.calls import Usage
from impanel.domain.foreign import string, table, user_file
from impanel.jurors.agents.output import events, total
from impanel.jurors.agents.program import (
    BASE_VARIABLES,
    GATE,
    GATE_TOKEN,
    CliCall,
    CliOutput,
    Environment,
    Launch,
    Program,
    SignIn,
    home,
    options,
    pick,
)

# The keys of config.toml that say who signs in, where, and to which model.
_KEPT_KEYS = (
    "model", "model_provider", "model_reasoning_effort", "model_reasoning_summary",
    "model_verbosity", "model_context_window", "service_tier", "oss_provider",
    "openai_base_url", "chatgpt_base_url", "cli_auth_credentials_store",
    "forced_login_method", "forced_chatgpt_workspace_id",
)  # fmt: skip
_OVERRIDE = rf"(?:-c|--config)=((?:{'|'.join(_KEPT_KEYS)}|model_providers\.[\w.-]+)) ?= ?(.*)"
# Codex refuses settings for its built-in provider, so retries are turned off in a copy of it.
_OPENAI = {"name": "OpenAI", "wire_api": "responses", "requires_openai_auth": True}
_COPY = "impanel"
_FEATURES_OFF = (
    "shell_tool", "unified_exec", "shell_snapshot", "view_image", "image_generation", "apps",
    "plugins", "hooks", "memories", "goals", "multi_agent", "multi_agent_v2", "sleep_tool",
    "browser_use", "computer_use", "tool_suggest", "daemon_auto_start",
    "unbounded_connection_retries", "enable_request_compression",  # gateways may not unpack
)  # fmt: skip
_CONFINEMENT = {
    "approval_policy": "never",
    "web_search": "disabled",
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "shell_environment_policy.inherit": "core",
    "analytics.enabled": False,
    "agents.enabled": False,
    "tools.experimental_request_user_input.enabled": False,
    **{f"features.{feature}": False for feature in _FEATURES_OFF},
}


def codex_home(env: Environment) -> Path:
    return Path(env.get("CODEX_HOME") or home(env) / ".codex")


def sign_in(spec: AgentSpec, env: Environment) -> SignIn:
    config = _config(spec, env)
    name = config.get("model_provider", "openai")
    provider = dict(table(config, "model_providers", name))
    if name == "openai":
        url = config.get("openai_base_url") or env.get("OPENAI_BASE_URL")
        name, provider = _COPY, _OPENAI | pick({"base_url": url}, "*")
    variables = pick(env, *BASE_VARIABLES, "CODEX_HOME", "CODEX_CA_CERTIFICATE")
    settings = pick(config, *_KEPT_KEYS) | {"model_provider": name}
    if provider:
        if spec.endpoint:
            provider["base_url"] = spec.endpoint
        variables |= pick(env, *table(provider, "env_http_headers").values())
        variables |= _move_secrets(provider)
        no_retries = {"request_max_retries": 0, "stream_max_retries": 0}
        settings[f"model_providers.{name}"] = provider | no_retries
    base = SignIn(
        fix="run `codex login`, or set OPENAI_API_KEY", variables=variables, settings=settings
    )
    if target := provider.get("env_key"):
        return base.with_key(spec.api_key_env or target, target, {**env, **variables})
    if provider.get("requires_openai_auth"):
        return _account(base, spec, env)
    if name in ("ollama", "lmstudio"):
        return base.paid_by(f"nobody: {name} runs the model", pick(env, "CODEX_OSS_*"), False)
    needed = pick(env, "AWS_*") if "bedrock" in name else {}
    return base.paid_by(f"your account at Codex's provider {name!r}", needed)


def _account(base: SignIn, spec: AgentSpec, env: Environment) -> SignIn:
    if spec.api_key_env:
        return base.with_key(spec.api_key_env, "CODEX_API_KEY", env)
    stored = user_file(codex_home(env) / "auth.json")
    if stored.get("tokens") and stored.get("auth_mode") != "apikey":
        return base.paid_by("your ChatGPT subscription", {}, billed=False)
    if stored.get("OPENAI_API_KEY"):
        return base.paid_by("the API key that `codex login` stored", {})
    if base.settings.get("cli_auth_credentials_store") in ("keyring", "auto"):
        return base.paid_by("the account that Codex keeps in your keyring", {})
    for source in ("CODEX_API_KEY", "OPENAI_API_KEY"):
        if env.get(source):
            return base.with_key(source, "CODEX_API_KEY", env)
    return base


def _config(spec: AgentSpec, env: Environment) -> dict[str, Any]:
    """Read the user's config.toml, and apply its default profile and the `-c` of `extra_args`."""
    config = user_file(codex_home(env) / "config.toml", tomllib.loads)
    config |= table(config, "profiles", string(config, "profile"))
    for option in options(spec.extra_args):
        if override := re.fullmatch(_OVERRIDE, "=".join(option), re.DOTALL):
            *parents, key = override[1].split(".")
            place = config
            for parent in parents:
                place[parent] = table(place, parent)
                place = place[parent]
            try:
                place[key] = tomllib.loads(f"value = {override[2]}")["value"]
            except tomllib.TOMLDecodeError:
                place[key] = override[2]  # as Codex reads it
    return config


def _move_secrets(provider: dict[str, Any]) -> dict[str, str]:
    """Move a provider's token and headers to variables, since it goes on the command line."""
    variables = {}
    if token := provider.pop("experimental_bearer_token", None):
        variables[provider.setdefault("env_key", "CODEX_PROVIDER_TOKEN")] = str(token)
    for number, (header, value) in enumerate(table(provider.pop("http_headers", {})).items()):
        variables[name := f"CODEX_PROVIDER_HEADER_{number}"] = str(value)
        provider["env_http_headers"] = {header: name} | table(provider, "env_http_headers")
    return variables


def launch(call: CliCall) -> Launch:
    settings = {
        **call.sign_in.settings,
        "model_instructions_file": call.file("system.md", call.system),
        **pick({"model": call.spec.model, "model_reasoning_effort": call.spec.effort}, "*"),
    }
    if call.gate_url:
        settings[f"mcp_servers.{GATE}"] = {
            "url": call.gate_url,
            "bearer_token_env_var": GATE_TOKEN,
            "required": True,
            "omit_tools_from": ["deferred", "code_mode"],  # so that the model need not search
            "default_tools_approval_mode": "approve",
            "tool_timeout_sec": call.spec.timeout,
        }
    args = ["exec", "--json", "--ephemeral", "--skip-git-repo-check", "--ignore-user-config"]
    if not any(re.match(r"-s|--sandbox", word) for word in call.spec.extra_args):
        args += ["-s", "read-only"]
    if call.schema:
        args += ["--output-schema", call.file("schema.json", json.dumps(call.schema))]
    args += [*_overrides(_CONFINEMENT), *call.spec.extra_args, *_overrides(settings), "-"]
    return Launch(args, call.prompt)


def _overrides(settings: Mapping[str, Any]) -> Iterator[str]:
    for key, value in settings.items():
        yield from ("-c", f"{key}={_toml(value)}")


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(each)}" for key, each in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)


def read(output: str) -> CliOutput | None:
    outcome = None
    for event in events(output):
        kind, item, counts = string(event, "type"), table(event, "item"), table(event, "usage")
        if not kind.startswith(("thread.", "turn.", "item.", "error")):
            continue
        outcome = outcome or CliOutput()
        if kind == "turn.started":
            outcome = replace(outcome, error="it ended in the middle of its turn")
        elif kind == "item.completed" and item.get("type") == "agent_message":
            outcome = replace(outcome, text=string(item, "text"))
        elif kind in ("error", "turn.failed"):
            message = string(table(event, "error") or event, "message")
            outcome = replace(outcome, error=message or "its turn failed")
        elif kind == "turn.completed":
            names = ("input_tokens", "output_tokens", "cached_input_tokens")
            read, written, cached = (total(counts, name) for name in names)
            outcome = CliOutput(outcome.text, usage={"": Usage(read, written, cached)})
    return outcome


CODEX = Program(
    "codex",
    sign_in,
    launch,
    read,
    harmless=rf"(-m|--model|--local-provider|--disable)=.*|--oss|--ignore-rules|{_OVERRIDE}",
    superseded=(
        r"exec|-|(-s|--sandbox)=read-only|--color=.*"
        r"|--(json|ephemeral|skip-git-repo-check|ignore-user-config)"
    ),
)
