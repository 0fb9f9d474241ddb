"""What of the working tree belongs to the change."""

import json
import os
import subprocess

import pytest

import impanel
from impanel.change import read_change
from impanel.domain.errors import IncompleteError, InputError
from tests.support.court import raised_by
from tests.support.programs import IMPANEL, need
from tests.support.repo import Repo
from tests.support.scripted_model import Reply


def paths(repo, **named):
    return [file.path for file in read_change(repo.path, **named).files]


def only_a_answers(call):
    return raised_by("")(call) if call.model == "a" else Reply(status=400)


@pytest.mark.parametrize("source", ["", "--diff-file ../work.diff"])
def test_a_run_resumes_beside_its_own_files(court, source):
    court.repo.write({"items.py": "def first(items):\n    return items[1]\n", "sub/x.py": "x\n"})
    court.repo.git("add", "sub")
    court.repo.commit({"new.py": "n = 1\n"})
    court.repo.write({"new.py": "n = 2\n"})
    (court.repo.path.parent / "work.diff").write_text(court.repo.git("diff", "HEAD~") + "\n")
    line = (
        f"{IMPANEL} review --config {court.config} {source} -o sub/../report.json --cache-dir state"
        " --events-file events --metadata-json meta.json --patches-out fix.patch >> out 2>> err"
    )
    court.seat(only_a_answers)
    assert subprocess.run(["sh", "-c", line]).returncode == 3
    court.seat(raised_by(""))
    court.model.calls.clear()
    assert subprocess.run(["sh", "-c", line]).returncode == 0
    assert court.asked("review") == ["b", "c"]


def test_the_library_keeps_its_journal_out_but_nothing_beside_it(court):
    court.repo.write({"src/new.py": "n = 1\n"})
    for _ in range(2):
        found = impanel.review(config=court.config, cache_dir="src", cache=True)
        assert [entry.path for entry in found.coverage] == ["src/new.py"]
    assert court.asked("review") == ["a", "b", "c"]
    assert "Left out: src/journal.sqlite3 (written by this review)." in found.notes


def test_a_tracked_file_is_read_though_it_is_named_as_the_output(court):
    court.repo.write({"items.py": "hidden()\n"})
    court.impanel("review", "--config", court.config, "--format", "json", "-o", "items.py")
    assert "+hidden()" in court.sent("review")


def test_nested_repositories(repo):
    repo.commit({"a.py": "a\n", "was": "a file\n"})
    repo.write({"a.py": "b\n", "was": None})
    Repo(repo.path / "empty").write({"x.py": "x\n"})
    Repo(repo.path / "was")
    Repo(repo.path / "full").commit({"x.py": "x\n"})
    assert paths(repo) == ["a.py", "full", "was"]
    assert read_change(repo.path).notes == tuple(
        f"Left out: {name}/ (a nested git repository with no commit)." for name in ("empty", "was")
    )


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_read(repo, flag):
    repo.commit({"a.py": "a\n", "b.py": "b\n"})
    repo.git("update-index", flag, "a.py", "b.py")
    repo.write({"a.py": "edited\n"})
    assert paths(repo) == ["a.py"]
    assert repo.git("status", "--short") == ""


@pytest.mark.parametrize("index", ["--sparse-index", "--no-sparse-index"])
def test_a_sparse_checkout_deletes_nothing_and_hides_nothing(repo, index):
    repo.commit({"in/a.py": "a\n", "out/b.py": "b\n", "out/c.py": "c\n", "far/d.py": "d\n"})
    repo.git("sparse-checkout", "set", "--cone", index, "in")
    repo.write({"in/a.py": "edited\n", "out/b.py": "edited\n", "out/new.py": "n\n"})
    assert paths(repo) == ["in/a.py", "out/b.py", "out/new.py"]


@pytest.mark.parametrize(
    ("locked", "exit_code", "said"),
    [
        ("new.py", 2, "cannot read new.py: permission denied"),
        ("src/a.py", 2, "cannot read src/a.py: permission denied"),
        ("src", 2, "cannot read src/a.py: permission denied"),
        ("data", 0, "Left out: data/ (a folder that cannot be read)"),
    ],
)
def test_what_cannot_be_read_is_named(repo, locked, exit_code, said):
    repo.commit({"src/a.py": "a = 1\n"})
    repo.write({"src/a.py": "a = 22\n", "new.py": "n = 1\n", "data/x": "x\n"})
    (repo.path / locked).chmod(0)
    rights = "--bounding-set=-dac_override,-dac_read_search"  # with which root reads anything
    as_a_user = [] if os.geteuid() else [need("setpriv"), rights]
    command = [*as_a_user, IMPANEL, "review", "--mock", "--format", "json"]
    done = subprocess.run(command, capture_output=True, text=True)
    (repo.path / locked).chmod(0o700)
    assert done.returncode == exit_code
    assert said in (done.stderr if exit_code else json.loads(done.stdout)["notes"][0])


def test_two_names_that_read_alike_are_not_taken_for_one(repo):
    repo.commit({"é.py": "a\n", os.fsdecode(b"\xe9.py"): "b\n"})
    with pytest.raises(IncompleteError, match="fewer files"):
        read_change(repo.path, commit="HEAD")


def test_a_name_that_git_forbids_is_not_passed_over(repo):
    repo.write({"git~1/a.py": "a\n"})
    with pytest.raises(InputError, match=r"git~1/a\.py"):
        read_change(repo.path)
