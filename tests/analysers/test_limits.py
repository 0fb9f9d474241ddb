import pytest

from impanel.analysers import ruff


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        ("a.js", "[" * 1_500_000, "it has more than 400,000 tokens"),
        ("a.py", "(" * 1_500_000, "it has more than 400,000 tokens"),
        ("a.go", "{" * 10_000, "it has too long a stretch that does not parse"),
        ("sum.py", "a = " + "1 + " * 5_000 + "1\n", "it is nested too deeply"),
        ("a.json", "[" * 1_500_000, "it is nested too deeply"),
        ("a.yml", "[" * 500 + "]" * 500, "it is nested too deeply"),
        ("a.toml", "a = " + "[" * 100_000, "it is nested too deeply"),
        ("keys.toml", "a." * 100_000 + "a = 1\n", "it is nested too deeply"),
        ("a.ts", "// a\n" * 500_000, "it is larger than 2 MB"),
    ],
    ids=lambda value: value[:12],
)
def test_a_file_beyond_the_bounds_is_skipped_with_a_note(flags, notes, path, text, reason):
    assert flags({path: text, "other.py": "missing()\n"}) == ["major ruff/F821 other.py:1"]
    assert notes == [f"The analysers skipped the syntax and names of {path}: {reason}."]


def test_one_file_that_floods_ruff_leaves_the_others_checked(flags, notes, monkeypatch):
    monkeypatch.setattr(ruff, "_MOST_OUTPUT", 5_000)
    files = {"a.py": "missing()\n", "b.py": "a\n" * 100, "c.py": "missing()\n"}
    assert flags(files) == ["major ruff/F821 a.py:1", "major ruff/F821 c.py:1"]
    assert [note.split(" of ")[1] for note in notes] == ["b.py: ruff finds too many faults in it."]


def test_a_skipped_file_is_still_searched_for_conflict_markers(flags):
    assert flags({"a.js": "[" * 10_000 + "\n" + "<" * 7 + " HEAD\n"}) == [
        "major conflict-marker a.js:2"
    ]


def test_names_are_not_missed_from_a_file_that_was_skipped(flags, notes):
    before = {"a.js": "export function total() {}\n", "b.js": "import { total } from './a'\n"}
    assert flags({"a.js": "[" * 10_000}, before) == []
    assert len(notes) == 1
