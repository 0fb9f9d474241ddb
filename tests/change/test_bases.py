"""Which base a change gets in each kind of checkout, and when there is none to rely on."""

import json
import subprocess

import pytest

import impanel
from impanel.change import read_change
from impanel.domain.errors import InputError
from tests.support.repo import Repo

FETCH = "git init -q -b {0} .; git remote add origin $URL; git fetch -q"


@pytest.fixture
def checkout(repo, tmp_path):
    """Runs a script in a new folder. The origin's topic adds mine.py to its default branch."""

    def make(script, default="main", topic="topic", origin_on=None):
        repo.git("switch", "-qc", default)
        repo.commit({"a.py": "a = 1\n"})
        repo.git("switch", "-qc", topic)
        repo.commit({"mine.py": "m = 1\n"})
        repo.commit({"mine.py": "m = 2\n"})
        repo.git("switch", "-q", origin_on or default)
        (folder := tmp_path / "checkout").mkdir()
        setting = "git config --global user.name T; git config --global user.email t@example.com"
        whole = f"URL=file://{repo.path}; {setting}; {script}; echo ran > test.log"
        subprocess.run(["sh", "-ec", whole], cwd=folder, check=True, capture_output=True)
        return folder

    return make


def paths(change):
    return [file.path for file in change.files]


UNKNOWN = {
    "shallow": ("git clone --depth 1 -b topic $URL .", {}),
    "shallow default": ("git clone --depth 1 $URL .", {}),
    "single branch": ("git clone --single-branch -b topic $URL .", {}),
    "origin's HEAD is the topic": ("git clone --single-branch $URL .", {"origin_on": "topic"}),
    "the same, worked in": (
        "git clone --single-branch $URL .; git switch -c more; git commit --allow-empty -m x",
        {"origin_on": "topic"},
    ),
    "the same, whole": ("git clone $URL .", {"origin_on": "topic"}),
    "named develop": ("git clone --single-branch -b develop $URL .", {"topic": "develop"}),
    "named master": ("git clone --single-branch -b master $URL .", {"topic": "master"}),
    "fetched as master": (
        f"{FETCH.format('x')} origin master; git switch master",
        {"topic": "master"},
    ),
    "detached": (f"{FETCH.format('x')} origin topic; git checkout FETCH_HEAD", {}),
    "reset main": (f"{FETCH.format('main')} origin topic; git reset --hard FETCH_HEAD", {}),
    "pulled, no remote": ("git init -b main .; git pull $URL topic", {}),
    "unborn": ("git init .; git fetch $URL topic", {}),
    "unusual default": (f"{FETCH.format('x')}; git switch topic", {"default": "stable"}),
    "develop beside it": (
        f"{FETCH.format('x')}; git switch develop; git commit --allow-empty -m x",
        {"default": "stable", "topic": "develop"},
    ),
    "unrelated": ("git clone $URL .; git switch --orphan x; git commit --allow-empty -m x", {}),
}


@pytest.mark.parametrize("kind", UNKNOWN)
def test_a_base_that_is_unknown_stops_a_gate_and_is_noted_otherwise(checkout, kind):
    script, origin = UNKNOWN[kind]
    folder = checkout(script, **origin)
    with pytest.raises(InputError, match=r"name it with --base|check one out"):
        read_change(folder, ci=True)
    change = read_change(folder)
    assert paths(change) == ["test.log"]
    assert change.notes[0].startswith(("Only uncommitted work was read", "Commits may be missing"))


KNOWN = {
    "clone": ("git clone -b topic $URL .", {}),
    "another remote": ("git clone -o hub -b topic $URL .", {"default": "stable"}),
    "named develop": ("git clone -b develop $URL .", {"topic": "develop"}),
    "named master": ("git clone -b master $URL .", {"default": "stable", "topic": "master"}),
    "detached": (f"{FETCH.format('x')}; git checkout origin/topic", {}),
    "deep enough": ("git clone --depth 3 --no-single-branch -b topic $URL .", {}),
    "as advised": (
        "git clone --single-branch $URL .; git fetch origin main:refs/remotes/origin/main",
        {"origin_on": "topic"},
    ),
    "local main is the topic": ("git clone $URL .; git reset --hard origin/topic", {}),
    "a tag named as the branch": ("git clone -b topic $URL .; git tag origin/main", {}),
    "replaced": ("git clone -b topic $URL .; git replace HEAD origin/main", {}),
    "grafted": (
        "git clone -b topic $URL .; git rev-parse origin/main HEAD | xargs > .git/info/grafts",
        {},
    ),
    "sparse": ("git clone -b topic $URL .; git sparse-checkout set --no-cone /a.py", {}),
}


@pytest.mark.parametrize("kind", KNOWN)
def test_a_base_that_is_known_shows_the_branch(checkout, kind):
    script, origin = KNOWN[kind]
    change = read_change(checkout(script, **origin), ci=True)
    assert (paths(change), change.notes) == (["mine.py", "test.log"], ())


@pytest.mark.parametrize(
    ("script", "default"),
    [
        ("git clone $URL .", "main"),
        ("git clone $URL .", "stable"),
        ("git clone --single-branch $URL .", "master"),
        ("git clone --depth 1 $URL .; echo edit >> a.py", "main"),
        ("git clone $URL .; git switch --detach", "main"),
        (f"{FETCH.format('main')}; git pull origin main", "main"),
        ("git init -b master .; git commit --allow-empty -m x; git branch old", "main"),
        ("git init .", "main"),
    ],
)
def test_work_on_the_default_branch_passes_through_a_gate(checkout, script, default):
    change = read_change(checkout(script, default), ci=True)
    assert "test.log" in paths(change)
    assert (change.subject.label, change.notes) == ("uncommitted changes", ())


def test_a_clone_with_no_files_is_no_change(checkout):
    with pytest.raises(InputError, match="no files are checked out"):
        read_change(checkout("git clone --no-checkout -b topic $URL ."), ci=True)


@pytest.mark.parametrize("named", [{}, {"base": "origin/main"}, {"commits": "origin/main.."}])
def test_a_shallow_clone_may_show_a_false_merge_base(repo, tmp_path, named):
    old = repo.commit({"a.py": "a = 1\n"})
    repo.commit({"a.py": "a = 2\n"})
    for branch, name in (("topic", "mine"), ("main", "theirs")):
        repo.git("switch", "-qC", branch, "main")
        for number in range(3):
            repo.commit({name: str(number)})
        tree = repo.git("rev-parse", "HEAD^{tree}")
        repo.git("reset", "-q", repo.git("commit-tree", "-p", "HEAD", "-p", old, "-m", "M", tree))
    folder = tmp_path / "clone"
    repo.git(
        "clone", "--depth=2", "--no-single-branch", "-b", "topic", f"file://{repo.path}", folder
    )
    assert repo.git("-C", folder, "merge-base", "HEAD", "origin/main") == old
    with pytest.raises(InputError, match="may lack the merge base"):
        read_change(folder, ci=True, **named)
    assert "--unshallow" in read_change(folder, **named).notes[0]


def test_the_command_and_the_library_agree(court, tmp_path, monkeypatch):
    court.repo.git("branch", "-m", "topic")
    court.repo.write({"new.py": "n = 1\n"})
    flags = ("review", "--config", court.config, "--format", "json")
    refused = court.impanel(*flags, "--ci")
    assert (refused.exit_code, "--base" in refused.stderr, court.model.calls) == (2, True, [])
    with pytest.raises(InputError, match="no default branch"):
        impanel.review(config=court.config, ci=True)
    notes = json.loads(court.impanel(*flags).stdout)["notes"]
    assert notes == list(impanel.review(config=court.config).notes)
    assert notes[0].startswith("Only uncommitted work was read")
    assert court.impanel(*flags, "--ci", "--base", "HEAD").exit_code == 0


def test_a_bare_repository(court, tmp_path, monkeypatch):
    court.repo.git("clone", "--bare", ".", tmp_path / "bare.git")
    monkeypatch.chdir(tmp_path / "bare.git")
    assert court.review("--ci")["coverage"][0]["status"] == "reviewed"
    assert paths(read_change(tmp_path / "bare.git/refs", commits="HEAD~..HEAD")) == ["items.py"]
    for flags in (["--mock"], ["--staged"], ["--base", "main"]):
        result = court.impanel("review", *flags)
        assert (result.exit_code, "is a bare repository" in result.stderr) == (2, True)


def test_a_repository_that_git_cannot_open_is_explained(tmp_path):
    Repo(tmp_path).write({".git/config": "[broken\n"})
    with pytest.raises(InputError, match="bad config line"):
        read_change(tmp_path)
