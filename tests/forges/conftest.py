import pytest

from impanel.forges import find_forge, http
from tests.support.fake_github import FakeGitHub
from tests.support.fake_gitlab import FakeGitLab
from tests.support.gitea import running_gitea
from tests.support.repo import Repo
from tests.support.scripted_model import ScriptedModel
from tests.support.shop import Panel, Shop

GITEA = pytest.param("gitea", marks=pytest.mark.xdist_group("gitea"))


def pytest_generate_tests(metafunc):
    """A test runs on GitHub's fake, unless it asks for the fixture `fakes` or `every_forge`."""
    if "every_forge" in metafunc.fixturenames:
        metafunc.parametrize("kind", ["github", "gitlab", GITEA])
    elif "fakes" in metafunc.fixturenames:
        metafunc.parametrize("kind", ["github", "gitlab"])


@pytest.fixture
def every_forge():
    pass


@pytest.fixture
def fakes():
    pass


@pytest.fixture
def kind():
    return "github"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the client would have slept."""
    slept = []
    monkeypatch.setattr(http, "sleep", slept.append)
    return slept


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as server:
        yield server


@pytest.fixture
def host(kind, request, tmp_path, monkeypatch):
    def use(made):
        for name, value in made.env.items():
            monkeypatch.setenv(name, value)
        return made

    if kind == "gitea":
        yield use(request.getfixturevalue("gitea").project())
    else:
        with {"github": FakeGitHub, "gitlab": FakeGitLab}[kind](tmp_path / "forge") as fake:
            yield use(fake)


@pytest.fixture
def forge(host):
    with find_forge(host.repository) as client:
        yield client


@pytest.fixture
def shop(host, tmp_path, impanel):
    with ScriptedModel(Panel()) as model:
        yield Shop(host, Repo(tmp_path / "author"), model, impanel)
