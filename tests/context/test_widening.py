import random
import subprocess

import pytest

from impanel.change import from_commit, redact, render
from impanel.context.files import FileReader
from impanel.context.widening import widen
from impanel.git import Repository


def function(name, lines):
    return [f"def {name}():", *(f"    {name}_{n} = {n}" for n in range(lines))]


def widened(repo, room=100_000):
    change = from_commit(Repository(repo.path), "HEAD")
    wide = widen(change.files, FileReader(change.head, lambda path: True), redact, room)
    return change.files, [wide.get(file.path, file) for file in change.files]


def edits(files):
    return [line for file in files for line in file.lines() if line.mark != " "]


@pytest.mark.parametrize("room", [600, 100_000])
def test_a_widened_diff_is_the_same_change(repo, room):
    chance, before, after = random.Random(room), {}, {}
    for number in range(40):
        lines = [it for name in "abcd" for it in function(name, chance.choice([2, 15, 30, 70]))]
        ending = chance.choice(["\n", ""])
        before[f"m{number}.py"] = "\n".join(lines) + ending
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(1, len(lines))
            lines[at : at + chance.randint(0, 2)] = ["    new = 1"] * chance.randint(0, 2)
        after[f"m{number}.py"] = "\n".join(lines) + chance.choice([ending, ending, "\n"])
    repo.commit(before)
    repo.commit(after)

    files, wide = widened(repo, room)

    assert edits(wide) == edits(files)
    assert 0 < len(render(wide)) - len(render(files)) <= room + 100
    repo.git("checkout", "-q", "HEAD^")
    subprocess.run(["git", "apply"], input=render(wide).encode(), cwd=repo.path, check=True)
    for file in wide:
        assert (repo.path / file.path).read_text() == after[file.path]
        old, new = before[file.path].split("\n"), after[file.path].split("\n")
        kept = [line for line in file.lines() if line.mark == " "]
        assert all(old[line.old - 1] == new[line.new - 1] == line.text for line in kept)


@pytest.mark.parametrize(
    ("ending", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig"), ("\r\n", "utf-16")]
)
def test_a_short_function_is_shown_whole_and_a_long_one_is_not(repo, ending, encoding):
    text = ending.join([*function("short", 30), *function("long", 90), ""])
    repo.commit({"a.py": text.encode(encoding)})
    repo.commit({"a.py": text.replace("= 15", "= 0").encode(encoding)})

    (file,), (wide,) = widened(repo)

    shown = [line.text for line in wide.hunks[0].lines() if line.mark != "+"]
    assert (shown, wide.hunks[1:]) == (function("short", 30), file.hunks[1:])
