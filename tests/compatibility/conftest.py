import subprocess

import pytest

from tests.compatibility.released import SAMPLES, Pull, restore, restore_journal
from tests.support.fake_github import FakeGitHub
from tests.support.fake_gitlab import FakeGitLab
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import Panel


@pytest.fixture(autouse=True)
def folders(home, monkeypatch):
    """The same on every platform."""
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home / "config"))
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "state"))
    monkeypatch.setenv("JURY_CACHE_DIR", str(home / "journal"))


@pytest.fixture
def shop(repo, monkeypatch):
    """The samples' repository, with the same hashes."""
    stream = (SAMPLES / "shop.fast-export").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], input=stream, cwd=repo.path, check=True)
    repo.git("checkout", "-q", "-f", "first")
    monkeypatch.setenv("JURY_TRUST_PROJECT_CONFIG", "1")
    return repo


@pytest.fixture
def journal(shop, home):
    return restore_journal(home / "journal", shop.path)


@pytest.fixture
def guard_state(home):
    return restore("guard", home / "state/impanel/guard")


@pytest.fixture
def trusted(home):
    return restore("trusted", home / "config/impanel/trusted")


@pytest.fixture
def model(monkeypatch):
    """Jurors who raise nothing, until a test gives them bugs."""
    with ScriptedModel(Panel([])) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{server.url}/v1")
        monkeypatch.setenv("OPENAI_API_KEY", "made-up")
        yield server


@pytest.fixture
def kind():
    return "github"


@pytest.fixture
def host(kind, shop, tmp_path, monkeypatch):
    with {"github": FakeGitHub, "gitlab": FakeGitLab}[kind](tmp_path / "forge") as fake:
        for name, value in fake.env.items():
            monkeypatch.setenv(name, value)
        shop.git("push", "-q", str(fake.bare), "main", "first")
        yield fake


@pytest.fixture
def pull(host, shop, model, impanel):
    return Pull(host, shop, model, impanel)
