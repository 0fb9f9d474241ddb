"""Gemini CLI. It gets a home folder of its own, with nothing of the user's but the sign-in."""

import json
import re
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

_LOGIN, _KEY, _VERTEX = "oauth-personal", "gemini-api-key", "vertex-ai"
_ROUTING = (
    "GEMINI_CLI_HOME", "GEMINI_MODEL", "GEMINI_CLI_CUSTOM_HEADERS", "GEMINI_FORCE_*_STORAGE",
    "GEMINI_API_KEY_AUTH_MECHANISM", "GOOGLE_*_BASE_URL", "GOOGLE_GENAI_API_VERSION",
    "GOOGLE_CLOUD_PROJECT*", "CODE_ASSIST_*",
)  # fmt: skip
_CREDENTIALS = ("oauth_creds.json", "google_accounts.json", "gemini-credentials.json")
_ASSIGNMENT = re.compile(
    r"""^[ \t]*(?:export +)?(\w+) *= *(?:"([^"]*)"|'([^']*)'|([^#\n]*))""", re.MULTILINE
)
_THINKING_TOKENS = {"minimal": 512, "low": 1024, "medium": 8192}
_MOST_THINKING_TOKENS = 24_576
_SETTINGS = {
    "general": {"maxAttempts": 1, "retryFetchErrors": False, "enableAutoUpdate": False},
    "context": {
        "includeDirectoryTree": False,
        "fileFiltering": {"enableRecursiveFileSearch": False},
    },
    # Its own tools must not exist, since denying its `read_file` would also hide ours. The one
    # that is left sets a title: with none it sends an empty list of tools, which the API refuses.
    "tools": {"core": ["UpdateTopicTool"], "useRipgrep": False, "disableLLMCorrection": True},
    "experimental": {"enableAgents": False},
    "skills": {"enabled": False},
    "hooksConfig": {"enabled": False},
    "privacy": {"usageStatisticsEnabled": False},
    "billing": {"overageStrategy": "never"},  # a plan that has run out must not spend credits
}
_POLICY = f"""
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
mcpName = "{GATE}"
toolName = "*"
decision = "allow"
priority = 999

[[rule]]
toolName = "update_topic"
decision = "allow"
priority = 999
"""
# Gemini inlines "@path" only from its empty folder, so only a path to that folder is escaped.
# Any other "@" must stay as it is: findings quote the code.
_MENTION_OF_FOLDER = re.compile(r'(?<!\\)@(?=["\\]*(?:\.|/+proc/|[^\s@]{0,4096}?\.\.))')


def _folder(env: Environment) -> Path:
    return Path(env.get("GEMINI_CLI_HOME") or home(env)) / ".gemini"


def _dotenv(text: str) -> dict[str, str]:
    return {name: "".join(value).strip() for name, *value in _ASSIGNMENT.findall(text)}


def sign_in(spec: AgentSpec, env: Environment) -> SignIn:
    folder = _folder(env)
    settings = user_file(folder / "settings.json")
    saved = user_file(folder / ".env", _dotenv) or user_file(folder.parent / ".env", _dotenv)
    given = {**saved, **env}
    chosen = table(settings, "security", "auth").get("selectedType")
    method = _KEY if spec.api_key_env else chosen or _implied_method(folder, given)
    base = SignIn(
        fix="run `gemini` and sign in, or set GEMINI_API_KEY",
        variables=pick(given, *BASE_VARIABLES, *_ROUTING),
        settings={
            "security": {"auth": {"selectedType": method}},
            "model": pick(table(settings, "model"), "name"),
        },
    )
    stored = (folder / "gemini-credentials.json").exists()
    if method == _LOGIN:
        token = pick(given, "GOOGLE_GENAI_USE_GCA", "GOOGLE_CLOUD_ACCESS_TOKEN")
        found = token or stored or (folder / "oauth_creds.json").exists()
        signed = base.paid_by("your Google account's plan", token, billed=False)
        return signed if found else base
    if method != _KEY:
        return base.paid_by(
            "your Google Cloud project", pick(given, *GOOGLE_CLOUD, "GOOGLE_API_KEY")
        )
    sources = [spec.api_key_env] if spec.api_key_env else ["GEMINI_API_KEY", "GOOGLE_API_KEY"]
    if source := next(filter(given.get, sources), spec.api_key_env):
        return base.with_key(source, "GEMINI_API_KEY", given)
    return base.paid_by("the API key that Gemini CLI stored", {}) if chosen and stored else base


def _implied_method(folder: Path, given: Environment) -> str:
    if given.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return _VERTEX
    logged_in = given.get("GOOGLE_GENAI_USE_GCA") == "true" or (folder / _CREDENTIALS[0]).exists()
    return _LOGIN if logged_in else _KEY


def launch(call: CliCall) -> Launch:
    settings: dict[str, Any] = {**_SETTINGS, **call.sign_in.settings}
    if call.gate_url:
        settings["mcpServers"] = {GATE: {"httpUrl": call.gate_url, "headers": GATE_HEADERS}}
    if call.spec.effort:
        budget = _THINKING_TOKENS.get(call.spec.effort, _MOST_THINKING_TOKENS)
        thinking = {"thinkingConfig": {"thinkingBudget": budget, "thinkingLevel": None}}
        override = {
            "match": {"overrideScope": "core"},
            "modelConfig": {"generateContentConfig": thinking},
        }
        settings["modelConfigs"] = {"customOverrides": [override]}
    call.file(".gemini/settings.json", json.dumps(settings))
    call.file(".env", "")  # ends its search for one in the folders above
    for name in _CREDENTIALS:
        if (original := _folder(call.sign_in.variables) / name).exists():
            (call.folder / ".gemini" / name).symlink_to(original.absolute())
    args = ["-o", "json", "--skip-trust", "--admin-policy", call.file("policy.toml", _POLICY)]
    args += ["-e", "none", "--allowed-mcp-server-names", GATE]
    flags = {word.split("=")[0] for word in call.spec.extra_args}
    if call.spec.model and flags.isdisjoint(("-m", "--model")):
        args += ["--model", call.spec.model]
    variables = {
        "GEMINI_CLI_HOME": str(call.folder),
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_SYSTEM_MD": call.file("system.md", call.system),
        "GOOGLE_GEMINI_BASE_URL": (call.spec.endpoint or "").rstrip("/").removesuffix("/v1beta"),
        "NO_BROWSER": "true",
    }
    prompt = _MENTION_OF_FOLDER.sub(r"\\@", call.prompt)
    return Launch([*args, *call.spec.extra_args], prompt, pick(variables, "*"))


def read(output: str) -> CliOutput | None:
    results = [event for event in events(output) if event.keys() & {"response", "error", "stats"}]
    if not results:
        return None
    result, usage = results[-1], {}
    for model in table(result, "stats", "models"):
        counts = table(result, "stats", "models", model, "tokens")
        written = total(counts, "candidates", "thoughts")
        usage[model] = Usage(total(counts, "prompt", "tool"), written, total(counts, "cached"))
    if error := table(result, "error"):
        code = f"code {error['code']}: " if "code" in error else ""
        return CliOutput(error=f"{code}{error.get('message')}", usage=usage)
    return CliOutput(string(result, "response"), usage=usage)


GEMINI = Program(
    "gemini",
    sign_in,
    launch,
    read,
    harmless=r"(-m|--model)=.*|-d|--debug",
    superseded=(
        r"(-o|--output-format)=.*|(-e|--extensions)=none|--approval-mode=(default|plan)"
        r"|-s|--sandbox|--skip-trust"
    ),
)
