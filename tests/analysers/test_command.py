import sys

import pytest
from ruff import find_ruff_bin

from impanel.analysers import read_diagnostics
from impanel.domain.calls import CallFailure
from impanel.domain.errors import InputError

RUFF = {
    "command": str(find_ruff_bin()),
    "extra_args": ["check", "--isolated", "--select=F401", "--output-format=sarif", "."],
}


def script(code):
    return {"command": sys.executable, "extra_args": ["-c", code]}


def test_a_real_tools_findings_on_changed_lines_are_kept(flags):
    before = {"my app/a.py": "import os\n", "b.py": "import os\n"}
    assert flags({"my app/a.py": "import os\nimport re\n"}, before, **RUFF) == [
        "major F401 my app/a.py:2"
    ]


def test_a_bare_diff_serves_only_if_its_files_are_whole(flags):
    assert flags({"a.py": "import os\n"}, bare=True, **RUFF) == ["major F401 a.py:1"]
    with pytest.raises(CallFailure, match=r"needs the whole of a\.py"):
        flags({"a.py": "import re\n"}, bare=True, **RUFF)


def test_the_tool_gets_a_copy_without_links_and_no_keys(analyse, repo, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "made-up")
    (repo.path / "link").symlink_to(repo.path / "a.py")
    code = (
        "import os, sys; open('a.py', 'w'); sys.exit(f'{os.listdir()} {os.getenv(\"SOME_KEY\")}')"
    )
    with pytest.raises(CallFailure, match=r"exited with 1: \['a.py'\] None"):
        analyse({"a.py": "a = 1\n"}, **script(code))
    assert (repo.path / "a.py").read_text() == "a = 1\n"


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"command": "no-such-linter"}, "was not found"),
        (script("print('All good')"), "printed no SARIF"),
        (script("print('{\"runs\": []}'); exit(2)"), "exited with 2"),
        (script("print('{\"runs\": 1}')"), "not a list"),
    ],
)
def test_a_failure_is_never_no_findings(analyse, settings, cause):
    with pytest.raises(CallFailure, match=cause):
        analyse({"a.py": "a = 1\n"}, **settings)


def test_sarif_by_reference():
    rule = {
        "id": "R1",
        "defaultConfiguration": {"level": "error"},
        "messageStrings": {"m": {"text": "{0} is unused"}},
    }
    result = {
        "ruleIndex": 0,
        "message": {"id": "m", "arguments": ["x"]},
        "locations": [
            {"physicalLocation": {"artifactLocation": {"index": 0}, "region": {"startLine": 3}}}
        ],
    }
    run = {
        "tool": {"driver": {"name": "lint", "rules": [rule]}},
        "artifacts": [{"location": {"uri": "a%20b.py", "uriBaseId": "SRC"}}],
        "originalUriBaseIds": {"SRC": {"uri": "src/"}},
        "results": [result, result | {"kind": "pass"}, result | {"suppressions": [{}]}],
    }
    (found,) = read_diagnostics({"runs": [run]}, "lint")
    assert (found.severity, found.rule, found.claim) == ("major", "R1", "x is unused")
    assert (found.file, found.line) == ("src/a b.py", 3)
    with pytest.raises(InputError, match="lint did not finish"):
        read_diagnostics({"runs": [run | {"invocations": [{"executionSuccessful": False}]}]}, "a")


def test_rdjson():
    place = {"path": "./a.go", "range": {"start": {"line": 4}}}
    document = {
        "source": {"name": "vet"},
        "severity": "ERROR",
        "diagnostics": [{"message": "Unreachable", "location": place}],
    }
    (found,) = read_diagnostics(document, "go")
    assert (found.severity, found.file, found.line, found.rule) == ("major", "a.go", 4, "vet")
    assert read_diagnostics({"findings": []}, "go") is None
