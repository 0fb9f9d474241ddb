"""What commit cdf8916 offered is still there. Additions pass."""

import asyncio
import os
import re
from pathlib import Path

import pytest
import yaml
from mcp import Client, StdioServerParameters

import impanel
from impanel.cli.app import app
from impanel.config import load_settings, validate_config
from impanel.governance import get_builtin_safety_profile
from tests.compatibility import surface
from tests.compatibility.released import SAMPLES, sample
from tests.support.fleet import Delivery, Fleet
from tests.support.programs import IMPANEL

RELEASED = sample("surface.json")
PROJECT = Path(__file__).parents[2]
CHANGE = {
    "base": "string",
    "staged": "boolean",
    "commit": "string",
    "commits": "string",
    "diff": "string",
}
VARIABLES = """
    ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL CLAUDE_CONFIG_DIR CODEX_API_KEY
    CODEX_HOME FORCE_COLOR GEMINI_API_KEY GEMINI_CLI_HOME GH_TOKEN GITEA_TOKEN GITEA_URL
    GITHUB_API_URL GITHUB_APP_ID GITHUB_APP_PRIVATE_KEY GITHUB_TOKEN GITLAB_TOKEN GITLAB_URL
    GOOGLE_API_KEY GOOGLE_GEMINI_BASE_URL IMPANEL_DATABASE_URL IMPANEL_INTENT IMPANEL_SOURCE
    IMPANEL_WEBHOOK_SECRET JURY_CACHE_DIR JURY_EVENTS_DIR JURY_REQUIRE_ABSOLUTE_COMMAND
    JURY_TRUST_PROJECT_CONFIG NO_COLOR OLLAMA_HOST OPENAI_API_KEY OPENAI_BASE_URL SSL_CERT_FILE
    TEMPORAL_ADDRESS XAI_API_KEY XDG_CONFIG_HOME
"""


def test_every_python_name_keeps_its_parameters_fields_and_members():
    broken = {}
    for way, descriptions in RELEASED["python"].items():
        candidates = [surface.describe(thing) for thing in surface.resolve(way)]
        for released in descriptions:
            faults = (list(surface.breaks(now, released)) for now in candidates)
            if nearest := min(faults, key=len, default=["it is gone"]):
                broken[way] = nearest
    assert broken == {}
    assert {way for way in RELEASED["python"] if "/" not in way} <= set(surface.exported())
    assert impanel.__version__


def test_every_command_keeps_its_flags_and_arguments():
    commands, broken = surface.commands(app), []
    for command, flags in RELEASED["commands"].items():
        now = commands[command]
        for flag, released in flags.items():
            faults = surface.breaks(now[flag], released) if flag in now else ["it is gone"]
            broken += [f"{command} {flag}: {fault}" for fault in faults]
        for flag, facts in now.items():
            for fact in ("required", "is_flag") if flag in flags else ("required",):
                if fact in facts and fact not in flags.get(flag, ()):
                    broken.append(f"{command} {flag}: {fact} is new")
    assert broken == []


@pytest.mark.parametrize(
    ("changed", "faults"),
    [
        (lambda a, b=1, *, c=2: None, []),
        (lambda a=0, b=1, c=2, d=3, **more: None, []),
        (lambda a, b=1: None, ["c is gone"]),
        (lambda a, d=3, b=1, *, c=2: None, ["b has moved"]),
        (lambda a, *, b=1, c=2: None, ["b is now KEYWORD_ONLY"]),
        (lambda a, b=True, *, c=2: None, ["the default of b is True, and was 1"]),
        (lambda a, b=1, *, c=2, d: None, ["d is new and has no default"]),
    ],
)
def test_an_addition_passes_and_a_change_does_not(changed, faults):
    released = surface.describe(lambda a, b=1, *, c=2: None)
    assert list(surface.breaks(surface.describe(changed), released)) == faults


def test_every_key_of_the_settings_is_read_as_it_was():
    files = {"named": "every-key.toml", "policy_file": "guidance.toml"}
    paths = {argument: SAMPLES / "settings" / name for argument, name in files.items()}
    settings = load_settings(Path.cwd(), **paths)
    assert not [it for it in settings.warnings if "unknown key" in it]
    assert list(surface.differences(surface.literal(settings), sample("settings/read.json"))) == []


def test_the_other_words_for_a_key_are_still_known():
    jury = {"decision": "chair", "routing": "standard", "pre_existing": "report"}
    agents = [
        {"name": "a", "vendor": "cli", "command": "reviewer", "prompt_mode": "stdin"},
        {"name": "b", "vendor": "openai-api", "effort": "medium"},
    ]
    for mode in ("diff-only", "repo"):
        tables = {"jury": jury | {"context": {"mode": mode}}, "agent": agents}
        assert validate_config(tables, strict=True) == []
    for name in ("unrestricted", "read-only", "no-network", "sandboxed"):
        assert get_builtin_safety_profile(name).require_sandbox == (name != "unrestricted")


def test_the_mcp_tools_keep_their_arguments(repo):
    async def schemas():
        server = StdioServerParameters(command=IMPANEL, args=["mcp"], env=dict(os.environ))
        async with Client(server) as client:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    tools = asyncio.run(schemas())
    for name, types in {"review": CHANGE, "context": CHANGE | {"budget": "integer"}}.items():
        assert {key: tools[name]["properties"][key]["type"] for key in types} == types
        assert not tools[name].get("required")
    assert {"json", "markdown"} <= set(tools["review"]["properties"]["format"]["enum"])


def test_the_fleet_keeps_its_routes_and_metrics(tmp_path, closed_port):
    with Fleet(tmp_path, {"TEMPORAL_ADDRESS": f"127.0.0.1:{closed_port}"}) as fleet:
        fleet.serve()
        assert fleet.post(Delivery("github", "ping", {})).status_code == 200
        assert [fleet.http.get(it).status_code for it in ("/healthz", "/readyz")] == [200, 503]
        metrics = fleet.http.get("/metrics").text
    assert 'impanel_webhooks_total{forge="github",status="200"} 1.0' in metrics
    assert "impanel_webhook_seconds_count 1.0" in metrics


def test_the_action_keeps_its_inputs_and_pre_commit_its_hook():
    inputs = yaml.safe_load((PROJECT / "action.yml").read_text())["inputs"]
    released = {
        **{f"{vendor}-api-key": None for vendor in ("anthropic", "openai", "gemini", "xai")},
        "github-token": "${{ github.token }}",
        "min-vendors": None,
        "args": "--ci --incremental --post --post-inline",
    }
    assert {name: inputs[name].get("default") for name in released} == released
    assert not any(it.get("required") for it in inputs.values())
    hooks = yaml.safe_load((PROJECT / ".pre-commit-hooks.yaml").read_text())
    assert {it["id"]: it["entry"] for it in hooks}["impanel"] == "impanel review --staged --ci"


def test_the_source_still_names_every_documented_variable():
    """This catches a rename. What each one does is tested with the part that reads it."""
    files = (it for it in Path(impanel.__file__).parent.rglob("*") if it.suffix in (".py", ".yml"))
    words = {word for file in files for word in re.findall(r"\w+", file.read_text("utf-8"))}
    assert set(VARIABLES.split()) - words == set()
