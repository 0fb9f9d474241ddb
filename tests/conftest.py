import os
import shutil
import signal
import socket
from pathlib import Path

import pytest
from click.testing import CliRunner
from hypothesis import settings

from impanel.cli.app import app
from tests.support.court import open_court
from tests.support.programs import IMPANEL
from tests.support.repo import Repo

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# A shell's background job ignores SIGINT, and would pass that on to the commands under test.
signal.signal(signal.SIGINT, signal.default_int_handler)

KEPT = ("PYTEST_", "SSL_", "TMPDIR", "LD_LIBRARY_PATH")


@pytest.fixture(scope="session")
def bare_path(tmp_path_factory):
    """A PATH with impanel, git and the system's programs, but none of the developer's agents."""
    folder = tmp_path_factory.mktemp("bin")
    for system in ("/usr/bin", "/bin", "/usr/sbin"):
        for program in Path(system).iterdir():
            link = folder / program.name
            if program.name not in ("claude", "codex", "gemini", "agy", "gh", "git"):
                link.is_symlink() or link.symlink_to(program)
    (folder / "git").symlink_to(shutil.which("git"))
    return os.pathsep.join([str(Path(IMPANEL).parent), str(folder)])


@pytest.fixture(scope="session")
def closed_port():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch, bare_path, closed_port):
    """Every test runs as a new user: an empty home folder, no keys and no local model server."""
    folder = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if not name.startswith(KEPT):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("PATH", bare_path)
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{closed_port}")
    monkeypatch.chdir(tmp_path_factory.mktemp("cwd"))
    return folder


@pytest.fixture
def repo(tmp_path, monkeypatch):
    """An empty repository, which is also the current folder."""
    made = Repo(tmp_path / "repo")
    monkeypatch.chdir(made.path)
    return made


@pytest.fixture
def impanel():
    """Run the command in this process, which spares each test the imports."""

    def run(*args, input=None):
        words = [str(arg) for arg in args]
        return CliRunner().invoke(app, words, input, prog_name="impanel", catch_exceptions=False)

    return run


@pytest.fixture
def court(repo, impanel):
    with open_court(repo, impanel) as opened:
        yield opened
