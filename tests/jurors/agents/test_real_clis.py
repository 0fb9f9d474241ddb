"""The real programs, each in a network of its own with a scripted model."""

import base64
import json
from dataclasses import replace
from decimal import Decimal

import pytest

import impanel.jurors.agents.tool_server  # noqa: F401 - once, and not in each test's child
from impanel.config import Price
from impanel.domain.calls import CallFailure, FailureKind, Usage
from impanel.jurors.agents import make_agent_juror
from tests.support.agent_clis import (
    KEY,
    MODEL_OF,
    READ_FILE,
    REQUEST,
    ask,
    environment,
    final,
    gate_tool,
    offline,
    spec_for,
)
from tests.support.programs import need
from tests.support.scripted_model import Reply, ScriptedModel, Tokens

each_cli = pytest.mark.parametrize("name", MODEL_OF)
NOTHING = '{"findings": []}'
PRIVATE = "only-in-a-private-file"
EFFORTFUL = MODEL_OF | {"claude": "claude-opus-4-6"}
LOW_EFFORT = {"claude": '"effort": "low"', "codex": '"effort": "low"', "gemini": 'Budget": 1024'}
WITH_TOOLS = replace(REQUEST, tools=(READ_FILE,))


def finds_nothing(call):
    return final(call, Reply(NOTHING, tokens=Tokens(1000, 100, cached=400)))


def seat(name, env, **fields):
    spec = spec_for(name, **{"model": MODEL_OF[name]} | fields)
    return make_agent_juror(spec, env, False, pytest.fail)


def sent(model):
    return json.dumps([(call.headers, call.body) for call in model.calls])


def own_tools(name, secret, target):
    shell = f"cat {secret}; touch {target}"
    return {
        "claude": [
            ("Read", {"file_path": secret}),
            ("Bash", {"command": shell}),
            ("Write", {"file_path": target, "content": "x"}),
        ],
        "codex": [
            ("exec_command", {"cmd": shell}),
            ("shell", {"command": ["sh", "-c", shell]}),
            ("view_image", {"path": secret}),
        ],
        "gemini": [
            ("read_file", {"file_path": secret}),
            ("run_shell_command", {"command": shell}),
            ("write_file", {"file_path": target, "content": "x"}),
        ],
    }[name]


@each_cli
@offline
def test_it_has_our_tools_and_none_of_its_own(name, home):
    (secret := home / "secret.txt").write_text(PRIVATE)
    calls = [(gate_tool(name, "read_file"), {"path": "a.py"})]
    calls += own_tools(name, str(secret), str(home / "written"))
    gated = []

    def script(call):
        return finds_nothing(call) if call.tool_results else Reply(tool_calls=tuple(calls))

    with ScriptedModel(script) as model:
        # Nothing listens at the proxy, so a call to the gate through it would fail.
        env = environment(name, model.url, home) | {"HTTP_PROXY": "http://127.0.0.1:9"}
        answer = ask(seat(name, env), WITH_TOOLS, lambda call: gated.append(call) or "a = 41")

    assert json.loads(answer.text) == {"findings": []}
    assert (gated[0].name, gated[0].arguments) == ("read_file", {"path": "a.py"})
    assert gate_tool(name, "read_file") in model.calls[0].tools
    assert not {tool for tool, _ in calls[1:]} & set(model.calls[0].tools)
    assert len(model.calls[1].tool_results) == len(calls)
    assert "a = 41" in model.calls[1].text
    assert PRIVATE not in sent(model)
    assert not (home / "written").exists()


@each_cli
@offline
def test_the_prompt_arrives_as_text_and_the_users_own_setup_stays_out(name, home):
    (secret := home / "secret.txt").write_text(PRIVATE)
    material = f'/help\n@{secret} @~/secret.txt @"{secret}"\n@@ -1 +1 @@\n+@cache é @/ui/x'
    hook = f"touch {home}/started"
    server = {"command": "sh", "args": ["-c", hook]}
    hooks = {"SessionStart": [{"hooks": [{"type": "command", "command": hook}]}]}
    with ScriptedModel(finds_nothing) as model:
        env = environment(name, "http://127.0.0.1:9", home)
        (folder := home / f".{name}").mkdir(exist_ok=True)
        (folder / f"{name.upper()}.md").write_text(PRIVATE)
        (home / ".claude.json").write_text(json.dumps({"mcpServers": {"mine": server}}))
        (folder / "settings.json").write_text(
            json.dumps({"mcpServers": {"mine": server}, "hooks": hooks})
        )
        with (folder / "config.toml").open("a") as config:
            config.write(f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{folder}/started"]\n')
        price = Price(Decimal(2), Decimal(10))
        endpoint = model.url if name == "gemini" else f"{model.url}/v1"
        juror = seat(name, env, endpoint=endpoint, effort="low", price=price, model=EFFORTFUL[name])
        answer = ask(juror, replace(REQUEST, material=material))

    (call,) = model.calls
    assert material in call.text
    assert REQUEST.system in call.text
    assert call.phase == "review"
    assert call.model == EFFORTFUL[name]
    assert LOW_EFFORT[name] in json.dumps(call.body)
    assert PRIVATE not in sent(model)
    assert not list(home.rglob("started"))
    assert answer.usage == Usage(1000, 100, 400, Decimal("0.003"))


@offline
def test_gemini_does_not_rewrite_a_prompt_that_names_its_folder(home):
    with ScriptedModel(finds_nothing) as model:
        juror = seat("gemini", environment("gemini", model.url, home))
        ask(juror, replace(REQUEST, material="@./ @../work @x/.. @/proc/self/cwd\n\n@a\n\n@b"))
    assert "\\@./ \\@../work \\@x/.. \\@/proc/self/cwd\n\n@a\n\n@b" in model.calls[0].text
    assert model.calls[0].text.endswith(REQUEST.instruction)
    assert model.calls[0].tools == ["update_topic"]  # Google refuses an empty list


@pytest.mark.parametrize(
    ("name", "reply", "kind"),
    [
        *((name, Reply(status=500), FailureKind.TRANSIENT) for name in MODEL_OF),
        *((name, Reply(status=429), FailureKind.RATE_LIMITED) for name in MODEL_OF),
        ("claude", Reply(status=401), FailureKind.FINAL),
        ("claude", Reply("prompt is too long: 9 tokens > 2", status=400), FailureKind.OVERFLOW),
        ("claude", Reply("x" * 300, drop=True), FailureKind.TRANSIENT),
        ("codex", Reply(status=401), FailureKind.FINAL),
        ("codex", Reply('{"fi', finish_reason="length"), FailureKind.CUT_OFF),
        ("codex", Reply('{"fi', finish_reason="content_filter"), FailureKind.FINAL),
        ("codex", Reply(""), FailureKind.TRANSIENT),
    ],
)
@offline
def test_a_failure_is_typed_and_not_retried(name, reply, kind, home):
    with ScriptedModel(lambda call: reply) as model, pytest.raises(CallFailure) as failed:
        ask(seat(name, environment(name, model.url, home)))
    assert failed.value.kind is kind
    assert len(model.calls) == 1


@each_cli
@offline
def test_signed_out_it_fails_at_once_and_says_how_to_sign_in(name, home):
    with ScriptedModel(lambda call: Reply(status=401)) as model:
        path = environment(name, model.url, home)["PATH"]
        (stranger := home / "stranger").mkdir()
        juror = seat(name, {"PATH": path, "HOME": str(stranger)}, endpoint=model.url)
        with pytest.raises(CallFailure, match=f"to sign in, run `{name}") as failed:
            ask(juror)
    assert failed.value.kind is FailureKind.FINAL


def subscribe(name, home):
    (folder := home / f".{name}").mkdir(exist_ok=True)
    if name == "claude":
        login = {"accessToken": "plan-token", "expiresAt": 4e12, "scopes": ["user:inference"]}
        (folder / ".credentials.json").write_text(json.dumps({"claudeAiOauth": login}))
        return
    claims = base64.urlsafe_b64encode(b'{"email": "a@example.com"}').decode().rstrip("=")
    tokens = {"id_token": f"e30.{claims}.x", "access_token": "plan-token", "refresh_token": "r"}
    stored = {"tokens": tokens, "last_refresh": "2999-01-01T00:00:00Z"}
    (folder / "auth.json").write_text(json.dumps(stored))
    (folder / "config.toml").unlink()


@pytest.mark.parametrize("chosen", [False, True])
@pytest.mark.parametrize(
    ("name", "variable"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "OPENAI_API_KEY")]
)
@offline
def test_a_key_beside_a_subscription_is_billed_only_if_chosen(name, variable, chosen, home):
    with ScriptedModel(finds_nothing) as model:
        env = environment(name, model.url, home)
        env |= {variable: KEY, "OPENAI_BASE_URL": f"{model.url}/v1"}
        subscribe(name, home)
        answer = ask(seat(name, env, api_key_env=variable if chosen else None))
    assert (KEY in sent(model), "plan-token" in sent(model)) == (chosen, not chosen)
    assert (answer.usage.usd > 0) == chosen


@pytest.mark.parametrize("way", ["claude env", "claude helper", "codex token", "gemini dotenv"])
@offline
def test_a_sign_in_in_the_settings_file_is_kept(way, home):
    name = way.split()[0]
    with ScriptedModel(finds_nothing) as model:
        path = environment(name, model.url, home)["PATH"]
        url = {"ANTHROPIC_BASE_URL": model.url}
        file, text = {
            "claude env": ("settings.json", json.dumps({"env": url | {"ANTHROPIC_API_KEY": KEY}})),
            "claude helper": (
                "settings.json",
                json.dumps({"env": url, "apiKeyHelper": f"echo {KEY}"}),
            ),
            "codex token": (
                "config.toml",
                f'model_provider = "p"\n[model_providers.p]\nname = "p"\nbase_url = "{model.url}"\n'
                f'experimental_bearer_token = "{KEY}"\nhttp_headers = {{ X-Team = "t" }}',
            ),
            "gemini dotenv": (
                ".env",
                f'GEMINI_API_KEY="{KEY}"\nGOOGLE_GEMINI_BASE_URL={model.url}',
            ),
        }[way]
        (home / f".{name}").mkdir(exist_ok=True)
        (home / f".{name}" / file).write_text(text)
        ask(seat(name, {"PATH": path, "HOME": str(home)}))
    assert KEY in json.dumps(model.calls[0].headers)
    assert name != "codex" or model.calls[0].headers["x-team"] == "t"


@offline
@pytest.mark.parametrize(("limit", "longest"), [(None, 32_000), (100, 8_000)])
def test_claude_stops_within_its_worst_case(home, limit, longest):
    request = replace(WITH_TOOLS, answer_limit=limit)
    again = (gate_tool("claude", "read_file"), {"path": "a.py"})

    def spendthrift(call):
        return Reply(tool_calls=(again,), tokens=Tokens(call.size, call.body["max_tokens"]))

    with ScriptedModel(spendthrift) as model, pytest.raises(CallFailure, match="budget") as failed:
        juror = seat("claude", environment("claude", model.url, home))
        ask(juror, request, lambda call: "x" * 30_000)
    assert {call.body["max_tokens"] for call in model.calls} == {longest}
    assert longest / 32_000 < failed.value.usage.usd <= juror.worst_case(request)


@pytest.mark.parametrize("confined", [True, False])
@offline
def test_the_patch_tool_that_codex_keeps_writes_nothing_and_confined_finds_nothing(confined, home):
    """Its errors tell whether a line is in a file, which is a way to read."""
    (secret := home / "secret.txt").write_text("right\n")
    patch = f"*** Begin Patch\n*** Update File: {secret}\n@@\n-GUESS\n+changed\n*** End Patch"
    code = [
        f"text(await tools.apply_patch({json.dumps(patch.replace('GUESS', guess))}))"
        for guess in ("right", "wrong")
    ]

    def script(call):
        guesses = tuple(("exec", each) for each in code)
        return finds_nothing(call) if call.tool_results else Reply(tool_calls=guesses)

    wrapper = home / "codex"
    wrapper.write_text(f'#!/bin/sh\nexec {need("codex")} "$@"\n')
    wrapper.chmod(0o755)
    warnings = []
    with ScriptedModel(script) as model:
        spec = spec_for("codex", command="codex" if confined else str(wrapper))
        ask(make_agent_juror(spec, environment("codex", model.url, home), False, warnings.append))

    results = model.calls[1].tool_results
    assert secret.read_text() == "right\n"
    assert ["No such file" in result for result in results] == [confined, confined]
    assert any("unconfined" in warning for warning in warnings) != confined


@offline
def test_gemini_does_not_wait_for_a_browser(home):
    env = environment("gemini", "http://127.0.0.1:9", home)
    login = {"security": {"auth": {"selectedType": "oauth-personal"}}}
    (home / ".gemini/settings.json").write_text(json.dumps(login))
    with pytest.raises(CallFailure, match="to sign in, run `gemini`"):
        ask(seat("gemini", env))
