"""Every test here that takes `sandbox` runs against each back end."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

import pytest

from impanel.tools.sandbox import Limits, NoSandbox, find_sandbox, self_check, unconfined
from tests.support.programs import need, unavailable
from tests.support.repo import Repo

SECRET = "only-in-a-private-file"


@pytest.fixture
def worktree(tmp_path):
    (folder := tmp_path / "worktree").mkdir()
    return folder


def write(folder, files):
    for name, text in files.items():
        (file := folder / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        if text.startswith("#!"):
            file.chmod(0o755)


def test_the_self_check_passes(sandbox):
    trials = self_check(sandbox)
    assert len(trials) == 5
    assert [trial for trial in trials if not trial.stopped] == []


@pytest.mark.skipif(sys.platform != "linux", reason="one attempt reads /proc")
def test_each_attempt_of_the_self_check_succeeds_without_walls():
    assert {(trial.stopped, trial.detail) for trial in self_check(unconfined())} == {(False, "")}


def test_a_back_end_that_runs_nothing_does_not_pass():
    broken = replace(unconfined(), enter=lambda cell: nullcontext(["false"]))
    assert all(not t.stopped and "not be tried" in t.detail for t in self_check(broken))


def test_a_command_can_do_its_work(sandbox, worktree):
    command = (
        "mkdir a; echo é > a/b; mv a/b c; cat c >&2; touch ~/x $(mktemp) && yes | head -1; exit 3"
    )
    result = sandbox.run(command, worktree)
    assert (result.exit_code, result.output, result.passed) == (3, "é\ny\n", False)
    assert (worktree / "c").exists()


def test_readable_is_only_that(sandbox, worktree, tmp_path):
    write(tmp_path, {"data/a": "given", "other/b": SECRET})
    command = "cat ../data/a ../other/b; echo x > ../data/a"
    result = sandbox.run(command, worktree, readable=[tmp_path / "data"])
    assert result.output.startswith("given")
    assert SECRET not in result.output
    assert (tmp_path / "data/a").read_text() == "given"


def test_a_socket_in_a_hidden_folder_is_out_of_reach(sandbox, worktree, tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with socket.create_server(path, family=socket.AF_UNIX):
        code = f"import socket; socket.socket(socket.AF_UNIX).connect({path!r})"
        command = f'{Path(sys.executable).resolve()} -c "{code}"'
        assert unconfined().run(command, worktree).passed
        result = sandbox.run(command, worktree, readable=[Path(sys.base_prefix)])
    assert "Traceback" in result.output


def test_root_keeps_no_capability(sandbox, worktree):
    assert "0" * 16 in sandbox.run("grep CapEff /proc/self/status", worktree).output


def test_output_keeps_its_start_and_its_end(sandbox, worktree):
    result = sandbox.run("seq 1000000", worktree, Limits(output_bytes=100))
    assert result.passed
    assert result.output.startswith("1\n2\n")
    assert result.output.endswith("\n1000000\n")
    assert "[6888796 bytes left out]" in result.output


def test_memory_is_counted_over_all_processes(sandbox, worktree):
    hold = "(x=$(head -c 15000000 /dev/zero | tr '\\0' x); sleep 60; echo $x) &"
    result = sandbox.run(f"{hold * 8} wait", worktree, Limits(50, memory_bytes=100_000_000))
    assert (result.stopped, result.passed) == ("memory", False)


def test_another_thread_can_stop_it(sandbox, worktree):
    threading.Timer(0.2, (stop := threading.Event()).set).start()
    assert sandbox.run("exec >&- 2>&-; sleep 60", worktree, stop=stop).stopped == "request"


BEAT = "setsid timeout 60 sh -c 'while echo >> beat; do sleep 0.02; done' & "
BEAT += "until test -e beat; do sleep 0.02; done"


def still_beats(worktree):
    time.sleep(0.5)
    size = (worktree / "beat").stat().st_size
    time.sleep(0.2)
    return (worktree / "beat").stat().st_size > size


def test_a_daemon_ends_with_the_command(sandbox, worktree):
    assert sandbox.run(BEAT, worktree).passed
    assert not still_beats(worktree)


def test_a_daemon_ends_when_we_are_killed(sandbox, worktree):
    if (child := os.fork()) == 0:
        try:
            sandbox.run(f"{BEAT}; sleep 60", worktree)
        finally:
            os._exit(0)
    while not (worktree / "beat").exists():
        time.sleep(0.02)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    assert not still_beats(worktree)


@pytest.mark.parametrize("git", [".git", ".git/config"])
def test_a_command_cannot_tell_git_what_to_run(sandbox, worktree, git):
    write(worktree, {git: "ours"})
    sandbox.run(f"echo x > {git}; mv .git old; rm -rf .git; echo x > .git", worktree)
    assert (worktree / git).read_text() == "ours"


def test_toolchains_in_the_home_folder_work_and_its_credentials_stay_hidden(
    sandbox, worktree, home, monkeypatch
):
    private = [
        ".cargo/credentials.toml",
        ".local/share/keyrings/a",
        ".npmrc",
        ".ssh/id",
        "go/src/a",
    ]
    write(home, dict.fromkeys(private, SECRET))
    tools = {
        ".cargo/bin/cargo": "#!/bin/sh\ncat ~/.cargo/registry/crate; touch ~/.cargo/.lock",
        ".cargo/registry/crate": "crate ",
        ".local/share/pipx/x/bin/x": '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../lib/a"',
        ".local/share/pipx/x/lib/a": "pipx",
    }
    write(home, tools)
    (home / ".local/bin").mkdir()
    (home / ".local/bin/x").symlink_to("../share/pipx/x/bin/x")
    (home / ".local/bin/key").symlink_to(home / ".ssh/id")
    monkeypatch.setenv("PATH", f"{home}:{home}/.cargo/bin:{home}/.local/bin:.:/usr/bin:/bin")

    assert sandbox.run("cargo && x", worktree).output == "crate pipx"
    assert SECRET not in sandbox.run(f"cd {home} && cat {' '.join(private)}", worktree).output
    assert not sandbox.run("echo >> ~/.cargo/bin/cargo", worktree).passed


def project(folder, files):
    """A checkout, and a worktree in which "old" has become "new"."""
    checkout = Repo(folder / "checkout")
    checkout.commit(files | {".gitignore": ".venv/\nnode_modules/\n.env\n__pycache__/\n"})
    write(checkout.path, {".env": SECRET, "src/.env": SECRET})
    checkout.git("worktree", "add", "-q", str(worktree := folder / "fix"))
    write(worktree, {name: text.replace("old", "new") for name, text in files.items()})
    return checkout.path, worktree


@pytest.mark.parametrize("record", ["app.pth", "__editable___app_finder.py"])
def test_an_editable_project_is_tested_from_the_worktree(sandbox, tmp_path, record):
    checkout, worktree = project(tmp_path, {"src/app/__init__.py": "age = 'old'"})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", checkout / ".venv"], check=True)
    (site,) = checkout.glob(".venv/lib/*/site-packages")
    mapping = f"MAPPING = {{'app': '{checkout}/src/app'}}"
    write(site, {record: mapping if "finder" in record else f"{checkout}/src", "dep.py": "n = 1"})

    def run(command):
        return sandbox.run(command, worktree, checkout=checkout)

    for python in ("python", ".venv/bin/python"):
        assert run(f"{python} -c 'import app, dep; print(app.age, dep.n)'").output == "new 1\n"
    assert "old" not in run("python -I -c 'import app; print(app.age)'").output
    assert SECRET not in run(f"cat {checkout}/.env {checkout}/src/.env .venv/lib/../../.env").output
    assert not run(f"echo >> {site}/dep.py").passed
    assert not (worktree / ".venv").exists()


def test_a_node_workspace_is_tested_from_the_worktree(sandbox, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(need('node')).parent}:/usr/bin:/bin")
    files = {
        "package.json": json.dumps({"scripts": {"test": "runner"}}),
        "packages/app/index.js": "exports.age = 'old' + require('inner').n",
        "test.js": "console.log(require('@my/app').age)",
    }
    checkout, worktree = project(tmp_path, files)
    installed = {
        "node_modules/runner/cli.js": "#!/usr/bin/env node\nrequire(process.cwd() + '/test.js')",
        "packages/app/node_modules/inner/index.js": "exports.n = 1",
    }
    write(checkout, installed)
    for link, target in {
        ".bin/runner": "../runner/cli.js",
        "@my/app": "../../packages/app",
    }.items():
        (checkout / "node_modules" / link).parent.mkdir()
        (checkout / "node_modules" / link).symlink_to(target)

    result = sandbox.run("mkdir node_modules/.cache && npm test -s", worktree, checkout=checkout)
    assert result.output == "new1\n"


def test_links_that_a_command_plants_lead_nowhere(sandbox, tmp_path, home):
    checkout, worktree = project(tmp_path, {"web/a.js": "old"})
    write(checkout, {"web/node_modules/dep/index.js": "kept"})
    write(home, {"keys/id": SECRET})
    plant = f"rm -r web; ln -s {checkout}/web web; ln -s {home}/keys keys; ln -s {home}/keys/id id"
    assert sandbox.run(plant, worktree, checkout=checkout).passed
    read = f"cat id keys/id {checkout}/id {checkout}/keys/id"
    assert SECRET not in sandbox.run(read, worktree, checkout=checkout).output
    assert (checkout / "web/node_modules/dep/index.js").read_text() == "kept"


@pytest.mark.parametrize(
    "link", [".git", ".venv/bin", ".venv/lib", "node_modules", "node_modules/.bin"]
)
def test_a_link_in_the_place_of_what_is_lent_shows_nothing(sandbox, worktree, tmp_path, home, link):
    write(home, {"keys/id": SECRET})
    write(checkout := tmp_path / "checkout", {".venv/pyvenv.cfg": ""})
    planted = (worktree if link == ".git" else checkout) / link
    planted.parent.mkdir(exist_ok=True)
    planted.symlink_to(home / "keys")
    (checkout / ".venv/bin").mkdir(exist_ok=True)
    result = sandbox.run(f"echo ran; cat {home}/keys/id {link}/id", worktree, checkout=checkout)
    assert result.output.startswith("ran")
    assert SECRET not in result.output


def test_a_checkout_inside_a_visible_folder_stays_hidden(sandbox, tmp_path):
    checkout, worktree = project(tmp_path / "opt", {"a.py": "old"})
    write(tmp_path, {"opt/tool/a": "tool"})
    command = f"cat ../tool/a {checkout}/.env {checkout}/.git/HEAD"
    result = sandbox.run(command, worktree, checkout=checkout, readable=[tmp_path / "opt"])
    assert result.output.startswith("tool")
    assert SECRET not in result.output
    assert "ref:" not in result.output


@pytest.fixture
def forbidden_bubblewrap(tmp_path):
    if sys.platform != "linux":
        unavailable("the sandbox needs Linux")
    write(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'bwrap: uid map: Permission denied'; exit 1"})
    return {**os.environ, "PATH": f"{tmp_path}/bin:/usr/bin:/bin"}


def test_landlock_is_the_fallback_and_states_its_gaps(forbidden_bubblewrap):
    found = find_sandbox(forbidden_bubblewrap)
    assert found.name == "Landlock"
    assert found.gaps


def test_with_neither_the_refusal_gives_both_reasons(forbidden_bubblewrap, monkeypatch):
    import py_landlock

    def old_kernel():
        raise py_landlock.LandlockError("not in this kernel")

    monkeypatch.setattr(py_landlock, "get_abi_version", old_kernel)
    with pytest.raises(NoSandbox, match=r"Permission denied.*not in this kernel.*Install"):
        find_sandbox(forbidden_bubblewrap)
