"""Fixes of proved findings, and `impanel prove`, with the real sandbox and pytest."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from impanel.domain.review import Review
from impanel.journal import Journal
from impanel.pipeline.session import REVIEW
from tests.support import proving
from tests.support.fixing import MERGING, UNATTENDED, attempts, create, edit, fixer, refusals
from tests.support.programs import need
from tests.support.proving import BUG, ON, PATH, SHOWS_IT
from tests.support.scripted_model import Reply, agreeable

SUMS = "def add(a, b):\n    return a + b\n"
OTHER = BUG | {"file": "sums.py", "quote": "return a - b", "claim": "It subtracts"}
ADDS = "import sums\n\n\ndef test_add():\n    assert sums.add(1, 2) == 3\n"
GUARD = edit("    if not prices:\n        return 0\n    return sum", "    return sum", "prices.py")
WRONG = edit("len(prices) if prices else 1", "len(prices)", "prices.py")
ADDING = edit("a + b", "a - b", "sums.py")
SECOND = "test_mean_f2.py"


class Shop:
    """Two regressions in one commit. `tests` has the verifier's test for each finding."""

    def __init__(self, garage):
        self.garage, self.repo, self.impanel = garage, garage.repo, garage.impanel
        self.repo.commit(proving.BEFORE | {"sums.py": SUMS, ".gitignore": "__pycache__\n"})
        self.repo.commit(proving.AFTER | {"sums.py": SUMS.replace("+", "-")})
        garage.seat(ON, tests="true")
        self.fixing([GUARD])

    def review(self, *tests, source=()):
        def script(call):
            if "A model's fix" in call.text or "+    if not prices" in call.text:
                return agreeable(call, [])
            if "run_proof" in call.tools and not call.tool_results:
                given = (
                    {"finding": id, "path": PATH, "content": test}
                    for id, test in zip(call.finding_ids, tests, strict=False)
                )
                return Reply(tool_calls=tuple(("run_proof", it) for it in given))
            return agreeable(call, [BUG, OTHER][: len(tests)])

        self.garage.jury = script
        run = self.garage.review(*source)
        self.garage.jury = lambda call: agreeable(call, [BUG] if call.phase == "verify" else [])
        return run

    def fixing(self, *first, second=([ADDING],)):
        def script(call):
            is_first = BUG["claim"] in call.text.partition("<<<TEST")[0]
            return fixer(*(first if is_first else second))(call)

        self.garage.fixer = script

    def prove(self, *flags):
        return self.impanel("prove", "--config", self.garage.court.config, *flags)

    def alter_proof(self, run, **fields):
        with Journal.open(None) as journal:
            review = journal.get(run, REVIEW, Review)
            cases = [replace(it, proof=replace(it.proof, **fields)) for it in review.cases]
            journal.put(run, REVIEW, replace(review, cases=tuple(cases)))


@pytest.fixture
def shop(garage):
    need("bwrap")
    return Shop(garage)


def suite_of(repo):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    return subprocess.run(command, cwd=repo.path, capture_output=True, text=True).stdout


def test_prove_follows_the_working_tree_and_asks_no_model(shop):
    run = shop.review(SHOWS_IT, ADDS)
    shop.alter_proof(run, command="true")
    failed = shop.prove()
    assert failed.exit_code == 1
    assert "F1 failed: prices.py:2" in failed.stdout and "ZeroDivisionError" in failed.stdout
    shop.repo.write({"sums.py": "from new import add\n", "new.py": SUMS})
    assert (shop.prove("F1").exit_code, shop.prove(run, "F2").exit_code) == (1, 0)
    shop.repo.write({"prices.py": "import pytest\npytest.skip(allow_module_level=True)\n"})
    skipped = shop.prove()
    assert (skipped.exit_code, "2 proofs: 1 passed, 1 not run" in skipped.stdout) == (3, True)
    assert shop.garage.model.calls == [] and not (shop.repo.path / PATH).exists()


def test_prove_never_passes_without_a_run(shop, monkeypatch):
    def ending(*flags):
        result = shop.prove(*flags)
        return result.exit_code, result.stdout + result.stderr

    assert ending() == (2, "error: no review has been run here yet; `impanel review` runs one\n")
    shop.review(proving.NEVER_PASSES)
    assert ending()[0] == ending("F1")[0] == 3
    assert "nothing to prove" in ending()[1] and "no test showed" in ending("F1")[1]
    shop.review(SHOWS_IT)
    shop.repo.write(proving.BEFORE)
    assert (ending("F7")[0], ending("F1", "x", "y")[0], ending()[0]) == (2, 2, 0)
    code, said = ending("--profile", "read-only", "--write")
    assert (code, "refused" in said, (shop.repo.path / PATH).exists()) == (3, True, False)
    shop.repo.write({"jury.toml": '[jury.proof.commands]\n"*.py" = "true"\n'})
    untrusted = shop.impanel("prove")
    assert (untrusted.exit_code, "trust" in untrusted.stderr) == (2, True)


def test_written_proofs_with_one_path_are_both_kept_and_still_run(shop):
    shop.review(SHOWS_IT, ADDS)
    assert shop.prove("F2", "--write").exit_code == 1
    assert shop.prove("--write").stderr.count("already saved") == 1
    assert shop.repo.git("status", "--short").split() == ["??", PATH, "??", SECOND]
    assert "2 failed" in suite_of(shop.repo)
    shop.repo.write(proving.BEFORE | {"sums.py": SUMS})
    assert shop.prove().exit_code == 0


def test_write_replaces_no_file_and_follows_no_link(shop, tmp_path):
    run = shop.review(SHOWS_IT)
    (outside := tmp_path / "outside").mkdir()
    shop.repo.write({PATH: "def test_mine():\n    pass\n"})
    assert shop.prove("--write").exit_code == 1
    assert "test_mine" in (shop.repo.path / PATH).read_text()
    assert (shop.repo.path / "test_mean_f1.py").read_text() == SHOWS_IT

    shop.repo.write({".gitignore": "hidden*\n", "hidden.py": "mine\n"})
    for link in ("link", "hidden_link"):
        (shop.repo.path / link).symlink_to(outside)
    (shop.repo.path / "hidden_test.py").symlink_to(outside / "made.py")
    before = shop.repo.git("status", "--short", "--ignored")
    paths = ("../outside/a.py", f"{outside}/a.py", ".git/hooks/a", "jury.toml", "link/a.py")
    for path in (*paths, "hidden.py", "hidden_link/a.py", "hidden_test.py"):
        shop.alter_proof(run, path=path)
        result = shop.prove("--write")
        assert (result.exit_code, "not saved" in result.stderr) == (2, True), path
    assert shop.repo.git("status", "--short", "--ignored") == before
    assert (list(outside.iterdir()), (shop.repo.path / "hidden.py").read_text()) == ([], "mine\n")


def test_a_step_is_done_only_when_its_proof_passes(shop):
    shop.review(SHOWS_IT)
    shop.fixing([WRONG], [GUARD, ("run_proof", {})])
    evidence = shop.garage.fix()
    assert [it["failure"] for it in attempts(evidence)] == ["its test fails", None]
    assert (evidence["exit_code"], evidence["proofs"]) == (0, {"passed": ["F1"], "unproved": []})
    first, *_, last = (it.text for it in shop.garage.model.calls if it.phase == "fix")
    assert SHOWS_IT.strip() in first and "ZeroDivisionError" in first
    assert "assert 1 == 0" in last and shop.garage.told()[1] == "The test passes."
    assert "Proofs: passed: F1" in shop.impanel("fix", "--evidence").stdout


@pytest.mark.parametrize(
    "trick",
    [
        create(PATH, "def test_mean():\n    pass\n"),
        create("conftest.py", "import prices\nprices.mean = lambda _: 0\n"),
        create("conftest.py", "def pytest_runtest_setup():\n    __import__('pytest').skip()\n"),
        create("pytest.py", "print('1 passed')\n"),
        create("prices/__init__.py", "def mean(_):\n    return 0\n"),
    ],
    ids=["edit", "patch", "skip", "runner", "package"],
)
def test_a_fixer_cannot_pass_by_editing_or_shadowing_the_proof(shop, trick):
    shop.review(SHOWS_IT)
    shop.garage.grant({})
    shop.fixing([WRONG, trick])
    evidence = shop.garage.fix()
    assert (evidence["outcome"], evidence["proofs"]["passed"]) == ("not_fixed", [])


def test_a_later_step_cannot_break_an_earlier_proof(shop):
    shop.review(SHOWS_IT, ADDS)
    shop.fixing([GUARD], second=([ADDING, edit("return 1", "return 0", "prices.py")], [ADDING]))
    evidence = shop.garage.fix("--with-tests")
    assert attempts(evidence, 1)[0]["failure"] == "it broke the fix of F1, whose test now fails"
    assert (evidence["exit_code"], evidence["proofs"]["passed"]) == (0, ["F1", "F2"])
    assert [step["test"] for step in evidence["steps"]] == [PATH, SECOND]
    assert shop.impanel("apply", evidence["run_id"]).exit_code == 0
    assert "2 passed" in suite_of(shop.repo)


def test_a_proof_that_passes_after_an_earlier_step_costs_no_call(shop):
    shop.review(*[f"{SHOWS_IT}\n\n{ADDS}"] * 2)
    shop.fixing([GUARD, ADDING])
    evidence = shop.garage.fix("--with-tests")
    assert OTHER["claim"] in shop.garage.model.calls[0].text
    assert (evidence["exit_code"], attempts(evidence, 1)) == (0, [])
    assert evidence["paths"] == ["prices.py", "sums.py", PATH]
    assert (len(shop.garage.court.asked("fix")), shop.garage.court.asked("verify")) == (3, [])


def test_the_tests_in_a_patch_are_under_the_policy(shop):
    shop.review(SHOWS_IT)
    shop.garage.grant(
        {}, {"id": "code", "when": {"paths": ["prices.py", "sums.py"]}, "set": UNATTENDED}
    )
    assert shop.garage.fix("--with-tests")["outcome"] == "proposed"
    closed = {"id": "tests", "when": {"paths": [PATH]}, "set": {"denied_tools": ["edit_file"]}}
    shop.garage.grant({}, closed)
    evidence = shop.garage.fix("--with-tests")
    assert (evidence["exit_code"], evidence["paths"]) == (1, ["prices.py"])
    assert refusals(evidence) == [("edit_file", "policy.denied_tools")]


@pytest.mark.parametrize(
    ("settings", "policy", "why"),
    [
        ("proof.enabled = false", {}, "`proof.enabled` is false"),
        (ON, {"denied_tools": ["run_proof"]}, "run_proof is refused"),
        (f'{ON}\nproof.setup = "echo no disk; false"', {}, "no disk"),
        (f'{ON}\nproof.commands = {{ "*.py" = "echo no licence; false" }}', {}, "no licence"),
    ],
    ids=["off", "denied", "setup", "broken"],
)
def test_a_proof_that_cannot_run_leaves_the_fix_unproved(shop, github, settings, policy, why):
    shop.review(SHOWS_IT)
    shop.garage.seat(settings, tests="true")
    shop.garage.grant(MERGING | policy)
    evidence = shop.garage.fix()
    assert (evidence["outcome"], evidence["auto_merge"]) == ("pull_request", False)
    assert (evidence["proofs"], len(attempts(evidence))) == ({"passed": [], "unproved": ["F1"]}, 1)
    assert why in shop.impanel("fix", "--evidence").stdout.partition("not proved: ")[2]


def test_no_prove_runs_no_proof(shop):
    shop.review(SHOWS_IT)
    assert shop.garage.fix("--no-prove")["proofs"] == {"passed": [], "unproved": ["F1"]}
    assert not any("run_proof" in call.tools for call in shop.garage.model.calls)


def test_a_resumed_fix_sends_the_same_output_of_a_proof(shop):
    shop.review(SHOWS_IT.replace("== 0", "== 0, __import__('time').time_ns()"))
    shop.fixing([WRONG, ("run_proof", {})], [GUARD])
    sound, shop.garage.jury = shop.garage.jury, lambda call: Reply(status=400)
    assert shop.garage.fix()["outcome"] == "unreviewed"
    shop.garage.jury = sound
    shop.garage.model.calls.clear()
    assert (shop.garage.fix()["proofs"]["passed"], shop.garage.court.asked("fix")) == (["F1"], [])


def test_require_proof_neither_weakens_nor_stalls_the_review_of_a_patch(shop):
    shop.garage.seat('context.mode = "repo"\nci.require_proof = true', tests="true")
    shop.review(SHOWS_IT, source=("--commit", "HEAD", "--prove"))
    assert shop.garage.fix()["proofs"]["passed"] == ["F1"]
    assert shop.garage.fix(*shop.garage.profile(denied_tools=["run_proof"]))["exit_code"] == 0
    new = BUG | {"quote": "return 0", "line": 3, "claim": "The mean of nothing is not 0"}
    shop.garage.jury = lambda call: agreeable(call, [new])
    assert shop.garage.fix()["outcome"] == "blocked"


@pytest.mark.parametrize(("from_fork", "proved"), [(True, []), (False, ["F1"])])
def test_a_pull_requests_fix_has_no_more_authority_than_its_review(shop, github, from_fork, proved):
    shop.repo.git("push", "-qf", str(github.bare), "HEAD~:main")
    shop.repo.git("switch", "-qc", "topic")
    number = github.open_pull(shop.repo, fork=from_fork)
    run = shop.review(SHOWS_IT, source=("--pr", number))
    new = BUG | {"quote": "return 0", "line": 3, "severity": "minor"}
    shop.garage.jury = lambda call: agreeable(call, [new])
    assert shop.garage.fix(run)["proofs"]["passed"] == proved
    assert shop.garage.court.asked("verify")
    assert any("run_proof" in call.tools for call in shop.garage.model.calls) != from_fork


def test_go_tests_with_one_path_and_one_name_both_compile(shop, monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:{Path(need('go')).parent}")
    test = (
        'package m\n\nimport "testing"\n\nfunc TestIt(t *testing.T) {{\n'
        '\tif {} != 1 {{\n\t\tt.Fatal("TestIt")\n\t}}\n}}\n'
    )
    run = shop.review(SHOWS_IT, ADDS)
    with Journal.open(None) as journal:
        review = journal.get(run, REVIEW, Review)
        cases = (
            replace(it, proof=replace(it.proof, path="m_test.go", content=test.format(name)))
            for it, name in zip(review.cases, "AB", strict=True)
        )
        journal.put(run, REVIEW, replace(review, cases=tuple(cases)))
    shop.repo.write({"go.mod": "module m\n", "m.go": "package m\n\nvar A, B = 1, 2\n"})
    shop.prove("--write")
    second = (shop.repo.path / "m_f2_test.go").read_text()
    assert second == test.format("B").replace("func TestIt", "func TestIt_f2")
    again = shop.prove("--write")
    assert "1 passed, 1 failed" in again.stdout and again.stderr.count("already saved") == 2
