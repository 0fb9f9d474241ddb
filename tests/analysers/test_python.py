import pytest

BUGS = """\
import subprocess, os


def run(command, seen=[]):
    subprocess.run(command, shell=True)
    assert (seen, "empty")
    return reslut
"""


@pytest.mark.parametrize("bare", [False, True])
def test_certain_bugs_block_and_likely_ones_do_not(flags, bare):
    assert flags({"build/a.py": BUGS}, bare=bare) == [
        "major ruff/F631 build/a.py:6",
        "major ruff/F821 build/a.py:7",
        "minor ruff/B006 build/a.py:4",
        "minor ruff/S602 build/a.py:5",
    ]


def test_only_changed_lines_count(flags):
    assert flags({"a.py": BUGS + "\n\nprint(reslut)\n"}, {"a.py": BUGS}) == []


def test_removing_an_import_breaks_an_unchanged_line(flags):
    assert flags({"a.py": "\nos.getcwd()\n"}, {"a.py": "import os\n\nos.getcwd()\n"}) == [
        "major ruff/F821 a.py:2"
    ]


def test_neither_settings_nor_new_waivers_hide_a_certain_bug(flags):
    files = {
        "ruff.toml": 'exclude = ["*.py"]\nbuiltins = ["missing"]\n',
        "a.py": "# ruff: noqa\n# ruff: disable[F821]\nmissing()  # noqa\neval(input())  # noqa\n",
    }
    assert flags(files) == ["major ruff/F821 a.py:3"]


def test_a_waiver_on_the_base_holds(flags):
    assert flags({"a.py": "x = new  # noqa\n"}, {"a.py": "x = 1  # noqa\n"}) == []


def test_tests_may_do_unsafe_things(flags):
    assert flags({"tests/test_a.py": "eval(input())\n1 == 2\n"}) == [
        "minor ruff/B015 tests/test_a.py:2"
    ]


def test_a_name_that_may_be_there_at_run_time_waits_for_a_verifier(weights):
    files = {
        "two.py": "try:\n    pass\nexcept OSError, error:\n    print(error)\n",
        "builtin.py": "execfile('a')\n",
        "made.py": "globals()['made'] = 1\nprint(made)\n",
        "docs/part.py": "app.run()\n",
        "user.py": "shared()\n",
    }
    assert weights(
        files, {"start.py": "import builtins\nbuiltins.shared = print\n"}
    ) == dict.fromkeys(files, "doubtful")


def test_a_fixture_may_use_names_that_it_does_not_define(weights):
    assert weights({"tests/fixtures/a.py": "missing()\n"}) == {"tests/fixtures/a.py": "minor"}


def test_a_verifier_may_agree_with_a_new_waiver(analyse):
    found = analyse({"a.py": BUGS, "waived.py": "missing()  # noqa: F821\n"})
    assert [(each.file, each.confidence) for each in found if each.heuristic] == [
        ("waived.py", "high")
    ]
