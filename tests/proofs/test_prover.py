"""How runs become an outcome, with the real sandbox, Python and sh."""

import subprocess
import sys

import pytest

from impanel.config import ProofConfig
from impanel.proofs.prover import Prover
from impanel.tools.copies import Copy
from impanel.tools.sandbox import find_sandbox
from tests.support.programs import need
from tests.support.toolchains import sides

BEFORE = {"shop.py": "def half(n):\n    return n / 2\n", ".gitignore": ".venv\n"}
AFTER = {"shop.py": "def half(n):\n    return n / 3\n"}
FUNCTION = "import shop\n\ndef test_half():\n    assert shop.half(8) == 4, shop.half(8)\n"
SCRIPT = "import shop\n\nassert shop.half(8) == 4, shop.half(8)\n"
UNITTEST = """import unittest, shop

class Halves(unittest.TestCase):
    def test_half(self):
        self.assertEqual(shop.half(8), 4)
"""
SECRET = "AKIA" + "Q3ZV7RT2MX5WKD4N"


@pytest.fixture
def prove(repo):
    need("bwrap")

    def run(content=FUNCTION, path="tests/test_a.py", before=None, after=AFTER, **settings):
        repo.commit(BEFORE | (before or {}))
        repo.commit(after)
        with Prover(find_sandbox(), ProofConfig(**settings)) as prover:
            return prover.prove(*sides(repo), path, content)

    return run


@pytest.fixture
def no_pytest(repo):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo.path / ".venv"], check=True)


@pytest.mark.parametrize("content", [FUNCTION, SCRIPT, UNITTEST])
@pytest.mark.parametrize("has_pytest", [True, False])
def test_each_style_of_python_test_runs_and_its_command_can_be_pasted(
    content, has_pytest, prove, repo, request
):
    has_pytest or request.getfixturevalue("no_pytest")
    proof = prove(content, "tests/it's $(a) test.py" if content != UNITTEST else "tests/a.py")
    assert proof.outcome == "proved", proof
    assert ("pytest" in proof.command) == (has_pytest and content != SCRIPT)
    repo.write({proof.path: content})
    pasted = subprocess.run(proof.command, shell=True, capture_output=True, text=True)
    assert pasted.returncode == 1 and "2.666" in pasted.stdout + pasted.stderr


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("def test_a(tmp_path):\n    assert False\n", "pytest is not installed"),
        ("class TestA:\n    def test_a(self):\n        assert False\n", "pytest is not installed"),
        (f"import pytest\n{FUNCTION}", "pytest is not installed"),
        (UNITTEST.replace("    def", "    @unittest.skip('no')\n    def"), "no test ran"),
    ],
)
def test_without_pytest_no_test_passes_by_never_being_called(content, reason, prove, no_pytest):
    proof = prove(content)
    assert proof.outcome == "not_run" and reason in proof.reason


@pytest.mark.parametrize(
    ("path", "content", "reason"),
    [
        ("a.py", "def main():\n    assert False\n", "has no test"),
        ("a.py", f"import pytest\npytest.importorskip('absent')\n{FUNCTION}", "no test ran"),
        ("a.py", "class TestA:\n    pass\n", "no test ran"),
        ("a.py", f"import absent\n{FUNCTION}", "absent is not installed"),
        ("a.sh", "absent-compiler a.c\n./a.out\n", "absent-compiler was not found"),
        ("a.sh", "#!/bin/bash\nabsent\n", "absent was not found"),
        ("A.java", "class A {}", "write a .sh script"),
        ("a.c", "int main() {}", "write a .sh script"),
        ("a", "#!/usr/bin/perl\ndie", "sh or bash"),
        ("a.go", "package a", "_test.go"),
        ("a.rs", "#[test] fn a() {}", "crate's tests/"),
    ],
)
def test_what_cannot_run_says_why(path, content, reason, prove):
    proof = prove(content, path)
    assert proof.outcome == "not_run" and reason in proof.reason


def test_a_test_that_outlasts_its_time_is_not_run(prove):
    proof = prove("grep -q '/ 2' shop.py || sleep 60\n", "a.sh", timeout=1)
    assert proof.outcome == "not_run" and "proof.timeout" in proof.reason


def test_a_bash_shebang_is_honoured_with_its_options(prove):
    script = "#!/bin/bash -e\n[[ $(<shop.py) == *'/ 2'* ]]\necho done\n"
    assert prove(script, "a.sh").outcome == "proved"


def test_settings_for_a_whole_suite_do_not_spoil_the_run(prove):
    settings = """[tool.pytest.ini_options]
addopts = [
    "--cov=shop", "--cov-fail-under=100",  # -p absent
    "-n", "auto", "-Werror", "-m", "fast",
    "-p", "helpers",
]
filterwarnings = ["error"]
"""
    files = {
        "pyproject.toml": settings,
        "helpers.py": "import pytest\n@pytest.fixture\ndef eight():\n    return 8\n",
    }
    test = "import shop, warnings\ndef test_a(eight):\n    warnings.warn('old')\n"
    assert prove(f"{test}    assert shop.half(eight) == 4\n", before=files).outcome == "proved"


def test_a_project_in_a_folder_runs_there(prove):
    files = {"api/pyproject.toml": "", "api/src/till/__init__.py": "RATE = 1\n"}
    test = "import till\ndef test_a():\n    assert till.RATE == 1\n"
    proof = prove(test, "api/test_a.py", files, {"api/src/till/__init__.py": "RATE = 2\n"})
    assert proof.outcome == "proved" and proof.command.startswith("(cd api && ")


def test_a_broken_environment_is_told_from_a_failing_test(prove):
    fixture = "import pytest\n@pytest.fixture(autouse=True)\ndef database():\n    "
    proof = prove(before={"conftest.py": f"{fixture}raise RuntimeError('no database')\n"})
    assert proof.outcome == "not_run" and "(RuntimeError: no database)" in proof.reason


@pytest.mark.parametrize(
    ("path", "content", "new"),
    [
        (
            "a.py",
            "import till\ndef test_a():\n    assert till.RATE == 1\n",
            {"till.py": "RATE = 2"},
        ),
        ("a.sh", ". ./lib.sh\nrate\n", {"lib.sh": "rate() { false; }\n"}),
    ],
)
def test_a_test_of_new_code_fails_on_both(path, content, new, prove):
    assert prove(content, path, {"lib.sh": ""}, new).outcome == "fails_on_both"


def importing(line):
    return {"shop.py": f"{line}\n{BEFORE['shop.py']}"}


LISTED = {"requirements.txt": "PyYAML\nclick>=99\nlisted\n"}


@pytest.mark.parametrize(
    ("before", "after", "outcome"),
    [
        ({}, importing("def ("), "proved"),
        ({}, importing("import mistyped"), "proved"),
        ({"conftest.py": "import shop"}, importing("import mistyped"), "proved"),
        (importing("import till") | {"till.py": ""}, LISTED | {"till.py": None}, "proved"),
        ({"till.py": ""}, LISTED | importing("from till import absent"), "proved"),
        ({}, LISTED | importing("import named_otherwise"), "not_run"),
        ({}, LISTED | importing("from click import added_in_99"), "not_run"),
        ({}, LISTED | {"pytest.ini": "[pytest]\nrequired_plugins = pytest-absent"}, "not_run"),
        ({}, LISTED | {"pytest.ini": "[pytest]\nusefixtures = of_a_plugin"}, "not_run"),
        (LISTED, importing("import listed"), "not_run"),
        (importing("import listed") | {"listed.py": ""}, LISTED | {"listed.py": None}, "not_run"),
    ],
)
def test_a_broken_import_is_proved_unless_a_dependency_is_not_installed(
    before, after, outcome, prove
):
    assert prove(before=before, after=after).outcome == outcome


def test_runs_that_disagree_are_flaky(prove, monkeypatch):
    # No run can leave anything for the next one, so the second is given another file.

    run, seen = Copy.run, []

    def changing(copy, command, files, limits):
        seen.append(command)
        return run(copy, command, files if len(seen) < 3 else {"a.sh": "true"}, limits)

    monkeypatch.setattr(Copy, "run", changing)
    assert prove("grep -q '/ 2' shop.py\n", "a.sh").outcome == "flaky"


def test_a_closed_prover_runs_nothing(repo):
    repo.commit(BEFORE)
    repo.commit(AFTER)
    with Prover(find_sandbox(), ProofConfig()) as prover:
        pass
    assert prover.prove(*sides(repo), "a.sh", "true").reason == "it was interrupted"


def test_a_proof_takes_three_runs(prove, monkeypatch):

    run, commands = Copy.run, []
    monkeypatch.setattr(Copy, "run", lambda *given: commands.append(given[1]) or run(*given))
    proof = prove()
    assert commands == [proof.command] * 3


@pytest.mark.parametrize(
    ("command", "content", "outcome"),
    [
        (
            "python3 '{path}'",
            "assert '/ 2' in open('shop.py').read()",
            "proved",
        ),
        ("python3 -m pytest {path}", "import pytest\ndef test_a(): pytest.skip()", "not_run"),
        ("absent {path}", SCRIPT, "not_run"),
    ],
)
def test_a_command_of_the_settings_comes_first(command, content, outcome, prove):
    proof = prove(content, "my tests/a.py", commands={"*.py": command})
    assert proof.outcome == outcome and proof.command.endswith(" 'my tests/a.py'")


def test_output_is_short_plain_and_redacted_and_keeps_the_failure(prove):
    script = f"""seq 3000
printf '\\033[31mAssertionError: {SECRET} is not 4\\033[0m\\n'
seq 3000
python3 -c 'print("x" * 390, "{SECRET}")'
exit 1
"""
    output = prove(script, "a.sh").head.output
    assert len(output) <= 4000 and "AKIA" not in output and "\x1b" not in output
    assert "AssertionError: " in output and output.count("[…]") >= 2


def test_a_new_submodule_that_is_not_here_proves_nothing(repo):
    need("bwrap")
    repo.commit({"vendor/rate": "2\n"})
    repo.git("rm", "-rq", "vendor")
    (repo.path / "vendor").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},vendor")
    repo.commit({})
    with Prover(find_sandbox(), ProofConfig()) as prover:
        proof = prover.prove(*sides(repo), "rate.sh", "grep 2 vendor/rate\n")
    assert proof.outcome == "not_run" and "submodule vendor" in proof.reason
