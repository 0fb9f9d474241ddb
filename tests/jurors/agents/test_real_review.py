"""Whole reviews through the real programs."""

import json
import os
from pathlib import Path

import pytest

from tests.support.agent_clis import MODEL_OF, VENDOR_OF, environment, final, gate_tool, offline
from tests.support.scripted_model import Reply, ScriptedModel, agreeable

BUG = {
    "severity": "major",
    "file": "price.py",
    "line": 2,
    "quote": "return total / len(items)",
    "claim": "An empty basket divides by zero.",
    "evidence": "Nothing checks the length.",
    "suggested_fix": "",
    "confidence": "high",
    "origin": "introduced",
}


@pytest.fixture
def review(repo, home, impanel):
    repo.commit({"price.py": "def mean(total, items):\n    return 0\n", "notes.txt": "Lot 7731\n"})
    repo.commit({"price.py": "def mean(total, items):\n    return total / len(items)\n"})

    def run(name, model, *flags):
        os.environ.update(environment(name, model.url, home))  # in the test's own process
        (settings := Path(home, "jury.toml")).write_text(
            '[jury]\ncontext.mode = "repo"\n[safety]\ndenied_tools = ["search"]\n[[agent]]\n'
            f'name = "{name}"\nvendor = "{VENDOR_OF[name]}"\ncommand = "{name}"\n'
            f'model = "{MODEL_OF[name]}"\n'
        )
        return impanel("--commit=HEAD", "--ci", "--format=json", "--config", settings, *flags)

    return run


@pytest.mark.parametrize("name", MODEL_OF)
@offline
def test_it_reads_through_the_gate_is_refused_a_denied_tool_and_blocks(name, review):
    calls = (
        (gate_tool(name, "read_file"), {"path": "notes.txt"}),
        (gate_tool(name, "search"), {"pattern": "Lot"}),
    )

    def script(call):
        if call.phase == "review" and not call.tool_results:
            return Reply(tool_calls=calls)
        return final(call, agreeable(call, [BUG]))

    with ScriptedModel(script) as model:
        result = review(name, model)

    assert result.exit_code == 1, result.output
    assert BUG["claim"] in result.stdout
    read, refused = model.calls[1].tool_results
    assert "Lot 7731" in read
    assert "denied" in refused
    assert "7731" not in refused
    decisions = json.loads(result.stdout)["governance"]["tool_calls"]
    assert {(each["agent"], each["tool"], each["decision"]) for each in decisions} == {
        (name, "read_file", "allow"),
        (name, "search", "deny"),
    }


@pytest.mark.parametrize("name", MODEL_OF)
@offline
def test_as_the_verifier_it_proves_a_finding(name, review):
    test = "import price\n\nassert price.mean(0, []) == 0\n"
    given = {"finding": "F1", "path": "test_price.py", "content": test}

    def script(call):
        if call.phase == "verify" and not call.tool_results:
            return Reply(tool_calls=((gate_tool(name, "run_proof"), given),))
        return final(call, agreeable(call, [BUG]))

    with ScriptedModel(script) as model:
        result = review(name, model, "--prove")

    assert json.loads(result.stdout)["findings"][0]["proof"]["outcome"] == "proved"
    assert any("ZeroDivisionError" in "".join(call.tool_results) for call in model.calls)


@offline
def test_a_cut_answer_that_gemini_reports_as_a_success_is_no_review(review):
    cut = Reply(json.dumps({"findings": [BUG | {"severity": "nit"}, BUG]})[:-40], 200, "length")
    with ScriptedModel(lambda call: cut) as model:
        assert review("gemini", model).exit_code == 3
