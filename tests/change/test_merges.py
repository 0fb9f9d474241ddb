"""A merge that is being concluded."""

import os
import shutil
import subprocess

import pytest

from impanel.change import read_change, render
from tests.support.programs import IMPANEL

LINES = "".join(f"line{number} = {number}\n" for number in range(20))
BROKEN = "def theirs(:\n"
ANALYSERS = '[[agent]]\nname = "checks"\nvendor = "analyser"\n'


@pytest.fixture
def parted(repo):
    """On a topic. Both sides edit conflict.py on one line, and shared.py far apart."""
    repo.commit({"conflict.py": "x = 0\n", "shared.py": LINES, "gone.py": "g = 1\n"})
    repo.git("branch", "topic")
    shared = LINES.replace("= 1\n", "= 'main'\n")
    repo.commit(
        {"theirs.py": BROKEN, "conflict.py": "x = 1\n", "shared.py": shared, "gone.py": None}
    )
    repo.git("switch", "-q", "topic")
    shared = LINES.replace("= 18\n", "= 'topic'\n")
    repo.commit({"mine.py": "m = 1\n", "conflict.py": "x = 2\n", "shared.py": shared})
    return repo


def stop_in(repo, *command, files=None):
    subprocess.run(["git", *command], cwd=repo.path, capture_output=True)
    repo.write({"conflict.py": "x = 3\n"} if files is None else files)
    repo.git("add", "-A")


def staged(repo):
    return [file.path for file in read_change(repo.path, staged=True).files]


def test_only_the_resolution_is_read(parted):
    stop_in(parted, "merge", "main")
    change = read_change(parted.path, staged=True)
    assert staged(parted) == ["conflict.py"]
    assert {"-x = 1", "-x = 2", "+x = 3"} <= set(render(change.files).split("\n"))
    assert change.base.read("conflict.py") == b"x = 2\n"


def test_what_is_slipped_into_a_merge_or_dropped_from_it_is_read(parted):
    edits = {"conflict.py": "x = 1\n", "theirs.py": None, "mine.py": "run()\n", "new.py": "n\n"}
    stop_in(parted, "merge", "main", files=edits)
    assert staged(parted) == sorted(edits)


def test_a_merge_that_keeps_only_our_side_shows_what_it_drops(parted):
    stop_in(parted, "merge", "--no-commit", "-s", "ours", "main", files={})
    assert staged(parted) == ["conflict.py", "gone.py", "shared.py", "theirs.py"]


def test_the_default_change_leaves_out_what_main_brings(parted):
    subprocess.run(["git", "merge", "main"], cwd=parted.path, capture_output=True)
    for base in (None, "main"):
        files = read_change(parted.path, base=base, ci=True).files
        assert [file.path for file in files] == ["conflict.py", "mine.py", "shared.py"]


def test_a_branch_that_was_not_accepted_is_read_whole(parted):
    parted.git("switch", "-q", "main")
    stop_in(parted, "merge", "topic")
    assert staged(parted) == ["conflict.py", "mine.py", "shared.py"]


def test_an_octopus_leaves_out_each_accepted_branch(repo):
    start = repo.commit({"a.py": "a\n"})
    for branch in ("main", "develop", "other", "topic"):
        repo.git("switch", "-qC", branch, start)
        repo.commit({f"{branch}.py": f"{branch}\n"})
    repo.git("merge", "--no-commit", "main", "other", "develop")
    assert staged(repo) == ["other.py"]


@pytest.mark.parametrize(
    "command", [("cherry-pick", "main"), ("merge", "--squash", "main"), ("revert", "-n", "HEAD")]
)
def test_a_commit_with_one_parent_is_read_whole(parted, command):
    stop_in(parted, *command)
    assert staged(parted) == parted.git("diff", "--cached", "--name-only", "--no-renames").split()


def test_a_rebase_reads_the_commit_that_it_replays(parted):
    stop_in(parted, "rebase", "main")
    assert staged(parted) == ["conflict.py", "mine.py", "shared.py"]


def test_an_old_git_reads_each_file_that_both_sides_changed(parted, tmp_path, monkeypatch):
    stop_in(parted, "merge", "main")
    (old := tmp_path / "old/git").parent.mkdir()
    refusal = 'case " $* " in *" --write-tree "*) exit 129;; esac'
    old.write_text(f'#!/bin/sh\n{refusal}\nexec {shutil.which("git")} "$@"\n')
    old.chmod(0o755)
    monkeypatch.setenv("PATH", f"{old.parent}:{os.environ['PATH']}")
    assert staged(parted) == ["conflict.py", "shared.py"]


@pytest.mark.parametrize(
    ("files", "exit_code"), [(None, 0), ({}, 1), ({"conflict.py": "x = (\n"}, 1)]
)
def test_the_gate_takes_mains_settings_and_judges_the_resolution(parted, impanel, files, exit_code):
    parted.git("switch", "-q", "main")
    parted.commit({"jury.toml": ANALYSERS})
    parted.git("switch", "-q", "topic")
    stop_in(parted, "merge", "main", files=files)
    result = impanel("review", "--staged", "--ci")
    assert (result.exit_code, "theirs.py" in result.stdout) == (exit_code, False)


def test_the_hook_of_a_merge_without_conflicts(parted, tmp_path):
    parted.commit({"conflict.py": "x = 1\n"})
    (config := tmp_path / "jury.toml").write_text(ANALYSERS)
    hook = parted.path / ".git/hooks/pre-merge-commit"
    hook.write_text(f"#!/bin/sh\n{IMPANEL} --staged --ci --config {config} -o {tmp_path}/seen\n")
    hook.chmod(0o755)
    parted.git("merge", "--no-edit", "main")
    assert "NOTHING TO REVIEW" in (tmp_path / "seen").read_text()
