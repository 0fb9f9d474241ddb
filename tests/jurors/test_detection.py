import os

import pytest

from impanel.config import detected_config
from impanel.jurors.detection import detect
from impanel.jurors.servers import ModelListing, ollama_endpoint
from tests.support.model_list import ModelList, put_on_path


def names(**env):
    return [found.spec.name for found in detect({**os.environ, **env})]


def test_with_nothing_ready_the_analysers_sit():
    [found] = detect(os.environ)
    assert (found.spec.vendor, found.leaves_machine, found.has_consent) == ("analyser", False, True)
    config = detected_config([found.spec])
    assert (config.context.mode, config.diff.chunk, config.retries) == ("repo", True, 2)


def test_one_juror_for_each_vendor_and_a_subscription_before_a_key(home, monkeypatch):
    keys = {"ANTHROPIC_API_KEY": "made-up", "GOOGLE_API_KEY": "made-up", "XAI_API_KEY": " "}
    for program in ("claude", "agy"):
        put_on_path(program, home, monkeypatch)
    assert names() == ["analysers"]
    assert names(**keys) == ["claude-api", "gemini-api", "analysers"]
    claude, gemini, _ = detect({**os.environ, **keys, "CLAUDE_CODE_OAUTH_TOKEN": "made-up"})
    assert (claude.spec.command, claude.leaves_machine) == ("claude", True)
    assert "subscription" in claude.payer
    assert "generativelanguage.googleapis.com" in str(gemini)
    assert "GOOGLE_API_KEY" in gemini.payer


def test_consent_is_for_one_destination():
    env = {**os.environ, "OPENAI_API_KEY": "made-up"}
    assert not detect(env)[0].has_consent
    detect(env)[0].remember_consent()
    assert detect(env)[0].has_consent
    elsewhere = detect({**env, "OPENAI_BASE_URL": "https://proxy.example/v1"})[0]
    assert (elsewhere.destination, elsewhere.has_consent) == ("proxy.example", False)


def test_a_local_server():
    with ModelList("nomic-embed-text", "llama3:8b") as server:
        local, _ = detect({**os.environ, "OLLAMA_HOST": server.host})
        assert (local.spec.model, local.spec.endpoint) == ("llama3:8b", server.endpoint)
        assert not local.leaves_machine
        for body in ({"data": None}, {"data": [{"id": "big:cloud"}]}, {"data": [1]}, [], "x"):
            server.body = body
            assert names(OLLAMA_HOST=server.host) == ["analysers"]


@pytest.mark.parametrize(
    ("models", "best"),
    [
        (["llama3:70b", "gemma3:27b", "gemma3:4b"], "gemma3:27b"),
        (["gemma3:27b", "qwen3-coder:480b-cloud", "qwen2.5-coder:7b"], "qwen2.5-coder:7b"),
        (["qwen2.5-coder:0.5b", "mistral:latest"], "mistral:latest"),
    ],
)
def test_the_choice_of_a_local_model(models, best):
    assert ModelListing(tuple(models)).best_for_review() == best


@pytest.mark.parametrize(
    ("host", "endpoint"),
    [
        ("", "http://localhost:11434/v1"),
        ("0.0.0.0", "http://127.0.0.1:11434/v1"),
        (":9000", "http://127.0.0.1:9000/v1"),
        ("::1", "http://[::1]:11434/v1"),
        ("box.example", "http://box.example:11434/v1"),
        ("https://box.example/llm/v1/", "https://box.example/llm/v1"),
    ],
)
def test_the_forms_of_ollama_host(host, endpoint):
    assert ollama_endpoint({"OLLAMA_HOST": host}) == endpoint
