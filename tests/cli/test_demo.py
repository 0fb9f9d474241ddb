"""`impanel demo --mock` proves findings with real runs."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from impanel.pipeline.demo import TESTS
from tests.support.manual import ROOT, Page
from tests.support.programs import need


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))


def demo(impanel, *flags):
    result = impanel("demo", "--mock", "--format", "json", *flags)
    assert result.exit_code == 0, result.output
    assert "failed:" not in result.stderr
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize(
    "settings", [None, 'proof.commands = {"**" = "false"}\ncontext.mode = "repo"']
)
def test_the_demo_proves_its_regressions_without_pytest(impanel, tmp_path, settings):
    need("bwrap")
    (config := tmp_path / "other.toml").write_text(f"[jury]\ndetect = true\n{settings}")
    report, progress = demo(impanel, *(["--config", config] if settings else []))
    first, second, *rest = report["findings"]
    assert first["proved"] and second["proved"] and not any(it["proof"] for it in rest)
    assert "a stranger sees" in first["proof"]["head"]["output"]
    assert "pytest" not in first["proof"]["command"] and first["replacement"]["verified"]
    assert "test of F1 passes before the change and fails after it" in progress


def test_a_proved_finding_comes_first_among_its_equals(impanel, monkeypatch):
    need("bwrap")
    monkeypatch.setattr("impanel.cli.demo.TESTS", {"shop/payments.py:4": TESTS["shop/orders.py:2"]})
    assert [it["id"] for it in demo(impanel)[0]["findings"]] == ["F1", "F4", "F2", "F3", "F5"]


def test_the_readme_shows_what_the_demo_prints(impanel):
    need("bwrap")
    printed = impanel("demo", "--mock", "--format", "terminal").stdout.splitlines()
    shown = next(it.text for it in Page(ROOT / "README.md").blocks if it.language == "text")
    assert [line for line in shown.splitlines() if line not in (*printed, "   …")] == []


def test_without_a_sandbox_it_says_why_nothing_is_proved(impanel, monkeypatch):
    monkeypatch.setattr("impanel.tools.sandbox.backends.sys", SimpleNamespace(platform="darwin"))
    report, progress = demo(impanel)
    assert report["outcome"]["complete"] and not any(it["proved"] for it in report["findings"])
    assert "Proofs cannot run" in progress
    assert "need Linux" in report["findings"][0]["proof"]["reason"]


@pytest.mark.parametrize("flags", [["--no-prove"], ["--profile", "read-only"]])
def test_the_demo_runs_nothing_that_was_forbidden(impanel, flags):
    report, _ = demo(impanel, *flags)
    assert not any(it["proof"] for it in report["findings"])


def test_mock_hands_in_no_test_outside_the_demo(impanel, monkeypatch):
    _, progress = demo(impanel, "--no-prove")
    monkeypatch.chdir(Path(progress.rpartition(" is in ")[2].strip(".\n")))
    result = impanel("review", "--commit", "HEAD", "--mock", "--prove", "--format", "json")
    report = json.loads(result.stdout)
    assert report["findings"] and report["governance"]["tool_calls"] == []
    assert "failed:" not in result.stderr
