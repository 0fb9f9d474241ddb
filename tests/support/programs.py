"""The real programs that tests run."""

import os
import shutil
import socket
import sys
from pathlib import Path

import pytest

IN_CI = bool(os.environ.get("CI"))
IMPANEL = str(Path(sys.executable).parent / "impanel")
# Where `scripts/install-tools` puts them. Off PATH, so that no test seats an agent by accident.
TOOLS = Path(__file__).parents[2] / ".tools"
_FOLDERS = [TOOLS / "conda/bin", TOOLS / "npm/node_modules/.bin", TOOLS / "go/bin"]
_AGENT_CLIS = ("claude", "codex", "gemini")


def need(name):
    """A program's path. Without it the test is skipped on a laptop, and fails in CI."""
    folders = [*_FOLDERS, *sorted(Path("/usr/lib/postgresql").glob("*/bin"))]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None and name not in _AGENT_CLIS:  # a developer's own may be signed in
        found = shutil.which(name)
    return found or unavailable(f"{name} is not installed; scripts/install-tools installs it")


def unavailable(reason):
    (pytest.fail if IN_CI else pytest.skip)(reason)


def free_port():
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        return free.getsockname()[1]
