"""Which findings and checks a fix takes, and whose fault a failing check is."""

import pytest

from tests.support.court import BUG
from tests.support.fixing import CHECK, CHECKED, MERGING, RIGHT, WRONG, attempts, edit, fixer, jury
from tests.support.scripted_model import Reply, agreeable

OTHER = BUG | {"file": "sums.py", "line": 2, "quote": "return a - b", "claim": "It subtracts"}
ADDING = edit("a + b", "a - b", "sums.py")
ADDS = "python -c 'from sums import add; assert add(1, 2) == 3, \"no sum\"'"
BROKEN = "date +%N; echo 'the database is not running' >&2; exit 2"


@pytest.fixture
def two_bugs(garage):
    garage.repo.commit({"sums.py": "def add(a, b):\n    return a - b\n"})
    garage.jury = jury([BUG, OTHER])
    garage.review("--commits", "HEAD~2..HEAD")
    garage.fixer = lambda call: fixer([RIGHT if BUG["claim"] in call.text else ADDING])(call)
    return garage


def ruling(status):
    return lambda call: agreeable(call, [BUG] if call.phase == "verify" else [], status)


def test_the_configured_checks_run_without_an_intent_policy(reviewed):
    plain = ("fix", "--config", reviewed.court.config)
    assert "Checks: passed in bubblewrap: tests" in reviewed.impanel(*plain).stderr
    reviewed.fixer = fixer([WRONG])
    result = reviewed.impanel(*plain)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "the check tests failed" in result.stderr
    denied = reviewed.impanel(*plain, *reviewed.profile(denied_tools=["run_check"]))
    assert "Checks: none required" in denied.stderr


def test_findings_are_named_by_id_beside_a_run(two_bugs):
    two_bugs.seat(tests="true")
    evidence = two_bugs.fix("F2")
    assert (evidence["exit_code"], evidence["paths"]) == (0, ["sums.py"])
    assert two_bugs.fix("F2", evidence["review_run_id"], "F1")["paths"] == ["items.py", "sums.py"]
    unknown = two_bugs.run("F1", "F9")
    assert (unknown.exit_code, "no finding F9: it has F1, F2" in unknown.stderr) == (2, True)
    assert two_bugs.run("--evidence", "F1").exit_code == 2


def test_a_named_finding_must_be_verified(garage):
    garage.jury = lambda call: agreeable(call, [BUG], "needs_human_decision")
    garage.review()
    result = garage.run("F1")
    assert (result.exit_code, "only a verified finding" in result.stderr) == (2, True)


@pytest.mark.parametrize(("status", "code"), [("unsupported", 0), ("verified", 1)])
def test_a_fixers_word_that_a_finding_is_mended_goes_to_a_verifier(two_bugs, status, code):
    two_bugs.grant({})
    both = fixer([RIGHT, edit("    b = -b\n    return", "    return", "sums.py")])
    two_bugs.fixer = lambda call: both(call) if BUG["claim"] in call.text else Reply("Mended.")
    two_bugs.jury = ruling(status)
    evidence = two_bugs.fix()
    assert (evidence["exit_code"], attempts(evidence, 1)[0]["ruling"]["status"]) == (code, status)
    (asked,) = (call for call in two_bugs.model.calls if call.phase == "verify")
    assert "b = -b" in asked.text and "edit_file" not in asked.tools and asked.model != "a"


def test_an_analysers_finding_is_put_to_a_verifier_too(garage):
    garage.repo.commit({"sums.py": "def add(a, b:\n    return a + b\n"})
    garage.seat(tables='[[agent]]\nname = "lint"\nvendor = "analyser"\n', tests="test -e made")
    garage.jury = jury([])
    garage.review()
    garage.fixer = fixer([edit("b):", "b:", "sums.py")])
    garage.jury = ruling("unsupported")
    assert attempts(garage.fix())[0]["ruling"]["status"] == "unsupported"


def test_a_fix_whose_verifier_was_down_is_resumed(two_bugs):
    two_bugs.fixer = lambda call: fixer([RIGHT] if BUG["claim"] in call.text else [])(call)
    two_bugs.jury = lambda call: Reply(status=400) if call.phase == "verify" else jury()(call)
    assert [it["unanswered"] for it in attempts(two_bugs.fix(), 1)] == [True]
    two_bugs.jury = ruling("unsupported")
    two_bugs.model.calls.clear()
    assert (two_bugs.fix()["exit_code"], two_bugs.court.asked("fix")) == (0, [])


@pytest.mark.parametrize("command", [BROKEN, "python -c 'import not_installed'"])
def test_a_broken_environment_costs_no_second_attempt(reviewed, github, command):
    reviewed.seat(tests=command)
    reviewed.grant(MERGING | CHECKED)
    result = reviewed.run()
    assert (result.exit_code, result.stdout[:10], reviewed.branches()) == (1, "diff --git", [])
    assert (reviewed.court.asked("fix"), reviewed.court.asked("verify")) == (["a", "a"], [])
    why = result.stderr.partition("already fails on the reviewed code")[2]
    assert "database is not running" in why or "No module named 'not_installed'" in why
    assert "Checks: failed" in result.stderr
    run = result.stderr.partition("impanel apply ")[2].strip()
    assert "the check tests failed" in reviewed.impanel("apply", run).stderr


@pytest.mark.parametrize(
    ("command", "rulings"), [(ADDS, 0), (f"{CHECK}; {ADDS}", 0), (f"{CHECK} && {ADDS}", 1)]
)
def test_a_check_may_fail_for_a_finding_that_a_later_step_mends(two_bugs, command, rulings):
    two_bugs.seat(tests=command)
    two_bugs.jury = ruling("unsupported")
    evidence = two_bugs.fix()
    assert (evidence["exit_code"], evidence["checks"]["status"]) == (0, "passed")
    assert (len(attempts(evidence)), len(two_bugs.court.asked("verify"))) == (1, rulings)


def test_an_edit_that_leaves_the_findings_own_failure_is_tried_again(reviewed):
    reviewed.jury = ruling("verified")
    reviewed.fixer = fixer([edit("import sys\ndef first", "def first")], [RIGHT])
    evidence = reviewed.fix()
    assert [it["rolled_back"] for it in attempts(evidence)] == [True, False]
    assert "IndexError" in reviewed.court.sent("fix").partition("Attempt 1 failed")[2]


def test_an_incomplete_review_with_nothing_to_fix_is_no_success(garage):
    garage.jury = lambda call: Reply(status=400)
    assert garage.court.run().exit_code == 3
    assert garage.fix()["exit_code"] == 3
