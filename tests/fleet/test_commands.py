"""What `serve` and `worker` say before they start, and what the plain install does without."""

import socket
import subprocess
import sys

import pytest

from impanel.fleet.access import Access
from tests.support.fleet import SECRET

PANEL = '[[agent]]\nname = "checks"\nvendor = "analyser"\n'
# Runs the command as if the extra were not installed.
PLAIN = """
import sys
for name in ("temporalio", "starlette", "uvicorn", "prometheus_client", "psycopg", "jwt"):
    sys.modules[name] = None
sys.modules["impanel.fleet"] = None
from impanel.cli import main
main()
"""


def plain(*arguments):
    command = [sys.executable, "-c", PLAIN, *arguments]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["serve", "worker"])
def test_without_the_extra_a_command_has_its_help_and_names_the_extra(name):
    assert plain(name, "--help").stdout.startswith(f"Usage: impanel {name}")
    done = plain(name)
    assert done.returncode == 2 and "impanel[fleet]" in done.stderr


def test_a_review_needs_nothing_of_the_fleet(court):
    done = plain(*court.arguments("--ci"))
    assert done.returncode == 0, done.stderr
    assert court.asked("review") == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, "set IMPANEL_WEBHOOK_SECRET"),
        ({"IMPANEL_WEBHOOK_SECRET": " \n"}, "set IMPANEL_WEBHOOK_SECRET"),
        ({"IMPANEL_WEBHOOK_SECRET": SECRET, "TEMPORAL_ADDRESS": "127.0.0.1"}, "HOST:PORT"),
        ({"IMPANEL_WEBHOOK_SECRET": SECRET}, "cannot listen on 127.0.0.1"),
    ],
)
def test_the_server_refuses_to_start(impanel, monkeypatch, closed_port, env, words):
    for name, value in ({"TEMPORAL_ADDRESS": f"127.0.0.1:{closed_port}"} | env).items():
        monkeypatch.setenv(name, value)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = impanel("serve", "--port", taken.getsockname()[1])
    assert result.exit_code == 2 and words in result.stderr


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({}, "needs access to a forge"),
        ({"GITEA_TOKEN": "x"}, "needs GITEA_URL"),
        ({"GITHUB_APP_ID": "7"}, "needs both"),
        ({"GITHUB_APP_ID": "7", "GITHUB_APP_PRIVATE_KEY": "hush"}, "neither a key"),
        ({"GITLAB_TOKEN": "x", "IMPANEL_DATABASE_URL": "hush"}, "not a PostgreSQL URL"),
        ({"GITLAB_TOKEN": "x"}, "IP:PORT"),
    ],
)
def test_a_worker_refuses_to_start(impanel, monkeypatch, tmp_path, closed_port, env, words):
    for name, value in ({"TEMPORAL_ADDRESS": f"127.0.0.1:{closed_port}"} | env).items():
        monkeypatch.setenv(name, value)
    (tmp_path / "jury.toml").write_text(PANEL)
    result = impanel("worker", "--config", tmp_path / "jury.toml", "--metrics", "nowhere")
    assert result.exit_code == 2 and words in result.stderr and "hush" not in result.stderr


def test_each_token_has_one_host():
    env = {"GITHUB_TOKEN": "x", "GITLAB_TOKEN": "y", "GITLAB_URL": "https://git.example.com/"}
    assert Access(env).hosts == ["https://api.github.com", "https://git.example.com/api/v4"]
