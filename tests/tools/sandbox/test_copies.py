"""The life of a copy: its runs, its setup, its walls and its removal."""

import select
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest

from impanel.git import Repository, Tree
from impanel.tools import copies
from impanel.tools.checking import run_check
from impanel.tools.copies import Unusable, sweep
from impanel.tools.sandbox import Limits
from tests.support.repo import Repo

SECRET = "only-in-a-private-file"
TOKEN = "ghp_" + "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6"
LISTING = "find . -printf '%p %y %m %l\\n' | sort; find . -type f | sort | xargs cat"


def run(copy, command, files=None):
    return copy.run(command, files or {}, Limits(60))


def test_a_tree_is_exported_once_and_only_when_needed(copy_of, repo, temporary, monkeypatch):
    repo.commit({"a": "1", "b": "2"})
    written, write = [], copies.write

    def counted(parts, folder):
        written.extend(path for _, listing in parts for path, _ in listing)
        write(parts, folder)

    monkeypatch.setattr(copies, "write", counted)
    copy = copy_of()
    assert list(temporary.iterdir()) == []
    outputs = [run(copy, command).output for command in ("cat a", "echo 3 > b", "cat b", "cat a")]
    assert (outputs, written) == (["1", "", "2", "1"], ["a", "b", "b"])


@pytest.mark.parametrize(
    "damage",
    [
        "cp -p d/a x; printf 9 > d/a; touch -r x d/a; printf 9 > made; mkfifo d/pipe",
        "rm -r d link made; ln -s $HOME d; mkdir link made",
        "mkdir -p n/e/w; chmod -x run; chmod 0 n/e n d; chmod 500 .",
    ],
)
def test_no_run_sees_what_an_earlier_one_wrote(copy_of, repo, damage):
    (repo.path / "link").symlink_to("d/a")
    (repo.path / "run").touch(0o755)
    repo.commit({"d/a": "1", "b": "2", "gone": ""})
    copy = copy_of(setup="printf 3 > made; printf 4 > b; rm gone")
    before = run(copy, f"{LISTING}; ls ~ $TMPDIR").output
    assert "413" in before and "gone" not in before
    for _ in range(2):
        assert run(copy, f"touch ~/x $TMPDIR/x; {damage}", {"b": "5", "new/c": "6"}).passed
        assert run(copy, f"{LISTING}; ls ~ $TMPDIR").output == before


def test_a_replaced_module_is_not_hidden_by_its_bytecode(copy_of, repo, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    repo.commit({"m.py": "print(1)"})
    load = "touch -d @0 m.py; python -c 'import m'"
    copy = copy_of(setup=load)
    outputs = [run(copy, load, files).output for files in ({"m.py": "print(2)"}, {})]
    assert outputs == ["2\n", "1\n"]


def test_setup_runs_once_and_caches_belong_to_one_copy(copy_of, repo):
    repo.commit({})
    count = "mkdir -p $GOCACHE; echo >> $GOCACHE/n; wc -l < $GOCACHE/n"
    one, other = copy_of(setup=count), copy_of()
    assert [run(copy, count).output for copy in (one, one, other)] == ["2\n", "3\n", "1\n"]


def test_a_setup_that_fails_says_why(copy_of, repo):
    repo.commit({"token": TOKEN})
    copy = copy_of(setup="seq 9999; cat token; echo; echo $PWD/x is missing; exit 4")
    for _ in range(2):
        with pytest.raises(Unusable, match=r"(?s)setup.*exited 4.*\nx is missing$") as why:
            run(copy, "true")
    assert TOKEN not in str(why.value) and len(str(why.value)) < 2000


@pytest.mark.parametrize("path", ["out/x", "out/a/x", "../x", "/x", ".git/x", "d", "d/a/x", "\0"])
def test_a_file_is_written_only_inside_the_tree(copy_of, repo, home, path):
    (repo.path / "out").symlink_to(home)
    (repo.path / "link").symlink_to(home / "x")
    repo.commit({"d/a": "1"})
    with pytest.raises(Unusable, match="choose another path"):
        run(copy := copy_of(), "true", {path: "planted"})
    assert run(copy, "cat link d/a", {"link": "own"}).output == "own1"
    assert list(home.iterdir()) == []


def test_output_names_files_from_the_root(copy_of, repo):
    repo.commit({})
    command = f"echo $PWD $PWD/a file://$PWD/b {repo.path}/c {repo.path}2/d"
    assert run(copy_of(), command).output == f". a b c {repo.path}2/d\n"


def test_close_waits_for_a_run_and_leaves_nothing(copy_of, repo, temporary):
    repo.commit({})
    copy = copy_of(stop=(stop := Event()))
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(run, copy, "mkdir -p a/b ~/c/d; chmod 0 a ~/c; touch up; sleep 60")
        while not (running.done() or list(temporary.glob("*/worktree/up"))):
            time.sleep(0.01)
        stop.set()
        copy.close()
        assert list(temporary.iterdir()) == []
    assert running.result().stopped == "request"
    with pytest.raises(Unusable, match="closed"):
        run(copy, "true")


def test_only_a_killed_run_s_copy_is_swept(copy_of, repo, temporary):
    repo.commit({"a": "1"})
    (left := temporary / "impanel-check-killed/worktree/a").mkdir(parents=True)
    left.parent.chmod(0o500)
    run(copy := copy_of(), "true")
    assert not left.parents[1].exists()
    sweep()
    assert run(copy, "cat a").output == "1"


def test_secrets_and_listeners_are_out_of_reach(copy_of, repo, home, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/bin:/bin")
    monkeypatch.setenv("PLANTED", SECRET)
    repo.commit({".gitignore": ".env\n", "app/__init__.py": ""})
    repo.write({".env": SECRET, "app/.env": SECRET})
    (home / "planted").write_text(SECRET)
    read = f"cat .env app/.env {repo.path}/.env {repo.path}/app/.env ~/planted {home}/planted; env"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; print('tried'); socket.socket().connect({listener.getsockname()})"
        copy = copy_of(setup=f"({read}) > seen")
        output = run(copy, f"cat seen; {read}; python t.py", {"t.py": code}).output
        assert select.select([listener], [], [], 0)[0] == []
    assert "tried\n" in output and SECRET not in output


def test_a_submodule_is_there_at_the_commit_that_the_tree_names(copy_of, repo, tmp_path):
    Repo(tmp_path / "inner").commit({"a": "inner "})
    (library := Repo(tmp_path / "library")).commit({"a": "old "})
    local = ("-c", "protocol.file.allow=always", "submodule")
    library.git(*local, "add", "../inner")
    library.commit({})
    repo.git(*local, "add", "../library", "deps/lib")
    repo.git(*local, "update", "--init", "--recursive")
    repo.commit({})
    Repo(repo.path / "deps/lib").commit({"a": "new "})
    repo.commit({})
    repo.git("worktree", "add", "-q", str(linked := tmp_path / "linked"))

    show = "cat deps/lib/a deps/lib/inner/a; rm -r deps"
    base, head = copy_of("HEAD~"), copy_of(root=linked)
    assert [run(it, show).output for it in (base, base, head)] == 2 * ["old inner "] + [
        "new inner "
    ]

    repo.git("update-index", "--cacheinfo", f"160000,{'1' * 40},deps/lib")
    with pytest.raises(Unusable, match="submodule deps/lib is not in this clone"):
        run(copy_of(repo.git("write-tree")), show)


def test_a_check_that_cannot_run_fails_with_the_reason(sandbox, repo):
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    tree = Tree(Repository(repo.path), repo.git("write-tree"))
    result = run_check("tests", {"tests": "true"}, tree, sandbox, Event())
    assert not result.passed
    assert "git submodule update" in str(result)
