import json

import pytest

from impanel.jurors.agents import signed_in
from tests.support.agent_clis import spec_for

CLAUDE_PLAN = {".claude/.credentials.json": {"claudeAiOauth": {"accessToken": "t"}}}
CODEX_PLAN = {".codex/auth.json": {"tokens": {"access_token": "t"}, "OPENAI_API_KEY": None}}
GEMINI_PLAN = {".gemini/oauth_creds.json": {"refresh_token": "t"}}
BY_KEY = '{\n// mine\n"security": {"auth": {"selectedType": "gemini-api-key"}}, "a": "http://b"}'


def judge(home, name, files, env, **fields):
    for path, content in files.items():
        (home / path).parent.mkdir(exist_ok=True)
        text = json.dumps(content) if isinstance(content, dict) else content
        (home / path).write_bytes(text if isinstance(text, bytes) else text.encode())
    return signed_in(spec_for(name, **fields), {"HOME": str(home), **env})


@pytest.mark.parametrize(
    ("name", "plan", "variable"),
    [
        ("claude", CLAUDE_PLAN, "ANTHROPIC_API_KEY"),
        ("claude", CLAUDE_PLAN, "ANTHROPIC_AUTH_TOKEN"),
        ("codex", CODEX_PLAN, "OPENAI_API_KEY"),
        ("codex", CODEX_PLAN, "CODEX_API_KEY"),
        ("gemini", GEMINI_PLAN, "GEMINI_API_KEY"),
        ("gemini", GEMINI_PLAN, "GOOGLE_API_KEY"),
    ],
)
def test_a_key_pays_only_without_a_subscription_or_when_chosen(name, plan, variable, home):
    env = {variable: "the-key"}
    nothing = judge(home, name, {}, {})
    assert not nothing.ready
    assert f"`{name}" in nothing.fix

    alone = judge(home, name, {}, env)
    assert alone.billed
    assert variable in alone.payer
    assert "the-key" not in repr(alone)

    beside = judge(home, name, plan, env)
    assert beside.ready
    assert not beside.billed
    assert "the-key" not in beside.variables.values()

    chosen = judge(home, name, plan, env, api_key_env=variable)
    assert chosen.billed
    assert "the-key" in chosen.variables.values()


@pytest.mark.parametrize(
    ("name", "files", "env", "payer"),
    [
        (
            "claude",
            CLAUDE_PLAN | {".claude/settings.json": {"env": {"CLAUDE_CODE_USE_BEDROCK": 1}}},
            {"AWS_PROFILE": "needed"},
            "Amazon Bedrock",
        ),
        (
            "claude",
            CLAUDE_PLAN,
            {"ANTHROPIC_BASE_URL": "http://127.0.0.1:9", "ANTHROPIC_AUTH_TOKEN": "needed"},
            "ANTHROPIC_AUTH_TOKEN",
        ),
        (
            "codex",
            CODEX_PLAN
            | {
                ".codex/config.toml": 'profile = "w"\n[profiles.w]\nmodel_provider = "azure"\n'
                '[model_providers.azure]\nenv_key = "AZURE_KEY"'
            },
            {"AZURE_KEY": "needed"},
            "AZURE_KEY",
        ),
        (
            "gemini",
            GEMINI_PLAN | {".gemini/settings.json": BY_KEY},
            {"GEMINI_API_KEY": "needed"},
            "GEMINI_API_KEY",
        ),
        ("gemini", {".env": "export GEMINI_API_KEY=needed # mine\nGH_TOKEN=t"}, {}, "GEMINI_API"),
        (
            "gemini",
            {},
            {"GOOGLE_GENAI_USE_VERTEXAI": "true", "GOOGLE_CLOUD_LOCATION": "needed"},
            "Google Cloud",
        ),
    ],
)
def test_the_way_that_the_user_chose_is_kept(name, files, env, payer, home):
    found = judge(home, name, files, env | {"GH_TOKEN": "t"})
    assert found.billed
    assert payer in found.payer
    assert "needed" in found.variables.values()
    assert "GH_TOKEN" not in found.variables


def test_a_codex_provider_can_come_from_extra_args(home):
    args = ["-c", "model_provider=p", "--config", 'model_providers.p.env_key="P_KEY"']
    assert "P_KEY" in judge(home, "codex", {}, {"P_KEY": "k"}, extra_args=args).payer


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_settings_file_is_read_as_editors_save_it(encoding, home):
    text = BY_KEY.replace("\n", "\r\n").encode(encoding)
    files = GEMINI_PLAN | {".gemini/settings.json": text}
    assert judge(home, "gemini", files, {"GEMINI_API_KEY": "k"}).billed


def test_a_broken_settings_file_is_named_and_not_passed_over(home):
    found = judge(home, "codex", CODEX_PLAN | {".codex/config.toml": "model_provider ="}, {})
    assert not found.ready
    assert ".codex/config.toml" in found.fix
