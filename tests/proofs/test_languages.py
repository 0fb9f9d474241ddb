"""Proofs with each real toolchain, and no settings."""

import json
import re
import subprocess

import pytest

from impanel.config import ProofConfig
from impanel.proofs.prover import Prover
from impanel.proofs.runners import how_to_write
from impanel.tools.copies import Copy
from impanel.tools.sandbox import find_sandbox
from tests.support.programs import IMPANEL
from tests.support.proving import ON, handing_in
from tests.support.toolchains import SAMPLES, sides


@pytest.fixture(params=SAMPLES)
def sample(request, repo, monkeypatch):
    SAMPLES[request.param].install(repo, monkeypatch)
    return SAMPLES[request.param]


def test_the_command_proves_a_regression_and_refuses_false_proofs(court, sample):
    tests = [sample.asserting(0, 0), sample.asserting(8, 5), sample.asserting(8, 4)]
    bug = {"severity": "major", "file": sample.source, "claim": "Half of 8 is now 3"}
    court.seat(handing_in(*tests, path=sample.path, findings=[bug]), ON)
    flags = ["--config", court.config, "--commit", "HEAD", "--format", "json"]
    done = subprocess.run([IMPANEL, *flags], capture_output=True, text=True)
    told = max((call.tool_results for call in court.model.calls), key=len)
    outcomes = [re.search(r"Outcome: (\w+)", result)[1] for result in told]
    assert outcomes == ["not_reproduced", "fails_on_both", "proved"], "\n".join(told)
    proof = json.loads(done.stdout)["findings"][0]["proof"]
    assert (proof["outcome"], proof["base"]["exit_code"]) == ("proved", 0)
    assert "\x1b" not in proof["head"]["output"]


def test_the_advised_place_works_and_a_run_without_a_test_is_no_pass(sample, repo):
    base, head = sides(repo)
    advice = how_to_write(head, [sample.source], {}, lambda _: True)
    path = re.search(r"name the file like (.*?), ", advice)[1]
    with Prover(find_sandbox(), ProofConfig()) as prover:
        assert prover.run(base, path, sample.asserting(8, 4).replace("../src", ".")).passed
        reading = prover.run(base, sample.path, sample.skipped or "# to do\n")
    assert reading.passed is None and re.search("no test ran|no command", reading.reason)


@pytest.mark.parametrize(
    ("name", "after"),
    [
        (
            "go",
            {
                "back end/go.mod": "module example.com/shop\ngo 1.21\n"
                "require example.com/absent v1.0.0\n",
                "back end/go.sum": f"example.com/absent v1.0.0 h1:{'A' * 43}=\n"
                f"example.com/absent v1.0.0/go.mod h1:{'A' * 43}=\n",
                "back end/sums/more.go": 'package sums\nimport _ "example.com/absent"\n',
            },
        ),
        (
            "go",
            {
                "back end/sums/new_test.go": 'package sums\nimport "testing"\n'
                "func TestHalf(t *testing.T) {}\n"
            },
        ),
        (
            "rust",
            {
                "crates/shop/Cargo.toml": SAMPLES["rust"].files["crates/shop/Cargo.toml"]
                + '[dependencies]\nabsent = "1"\n'
            },
        ),
        *(
            (
                name,
                {
                    "package.json": SAMPLES[name]
                    .files["package.json"]
                    .replace("{", '{"dependencies": {"@acme/absent": "1"}, ', 1),
                    SAMPLES[name].source: f"{line}\n{SAMPLES[name].files[SAMPLES[name].source]}",
                },
            )
            for name, line in [
                ("vitest", 'import "@acme/absent/part";'),
                ("node", 'import "@acme/absent";'),
                ("jest", 'require("@acme/absent");'),
            ]
        ),
        ("jest", {"package.json": '{"jest": {"preset": "absent"}}'}),
        ("c", {"half.h": "#include <absent/absent.h>\nint half(int n);\n"}),
    ],
)
def test_a_failure_that_is_not_the_codes_proves_nothing(name, after, repo, monkeypatch):
    sample = SAMPLES[name]
    sample.install(repo, monkeypatch)
    repo.commit(after)
    with Prover(find_sandbox(), ProofConfig()) as prover:
        reading = prover.run(sides(repo)[1], sample.path, sample.asserting(0, 0))
    assert reading.passed is None, reading.run.output
    assert re.search("absent|go mod download|cargo fetch|another name", reading.reason)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("vitest", 'import "./mistyped";'),
        ("jest", 'require("./mistyped");'),
        ("node", 'import "./mistyped.ts";'),
        ("rust", "use mistyped::Thing;"),
        ("c", "mistyped"),
    ],
)
def test_a_broken_build_is_proved_and_code_that_the_base_cannot_build_is_not(
    name, line, repo, monkeypatch
):
    sample = SAMPLES[name]
    repo.write({"requirements.txt": "src\n"})  # a folder's name must not pass for a package's
    sample.install(repo, monkeypatch)
    repo.commit({sample.source: f"{line}\n{sample.files[sample.source]}"})
    working, broken = sides(repo)
    with Prover(find_sandbox(), ProofConfig()) as prover:
        proofs = [
            prover.prove(working, broken, sample.path, sample.asserting(0, 0)),
            prover.prove(broken, working, sample.path, sample.asserting(0, 1)),
        ]
    assert [it.outcome for it in proofs] == ["proved", "fails_on_both"], proofs


@pytest.mark.parametrize("name", ["vitest", "jest"])
def test_a_file_that_the_projects_patterns_leave_out_is_not_run(name, repo, monkeypatch):
    SAMPLES[name].install(repo, monkeypatch)
    with Prover(find_sandbox(), ProofConfig()) as prover:
        reading = prover.run(sides(repo)[1], "elsewhere/a.js", 'test("a", () => {});\n')
    assert reading.passed is None and "name and place the file" in reading.reason


def test_compiling_is_not_charged_to_the_test(repo, monkeypatch):
    sample, run, runs = SAMPLES["rust"], Copy.run, []
    sample.install(repo, monkeypatch)

    def noting(copy, command, files, limits):
        runs.append(("--no-run" in command, limits.seconds))
        return run(copy, command, files, limits)

    monkeypatch.setattr(Copy, "run", noting)
    with Prover(find_sandbox(), ProofConfig()) as prover:
        passes = [prover.run(sides(repo)[0], sample.path, sample.asserting(8, n)) for n in (4, 5)]
    assert [it.passed for it in passes] == [True, False]
    assert runs == [(True, 600), (False, 120), (False, 120)]
