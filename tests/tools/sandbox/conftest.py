"""Every test here that takes `sandbox` or `copy_of` runs against each back end."""

import os
import sys
import tempfile
from contextlib import ExitStack, closing
from threading import Event

import pytest

from impanel.git import Repository, Tree
from impanel.tools.copies import Copy
from impanel.tools.sandbox import NoSandbox, backends
from tests.support.programs import unavailable


@pytest.fixture(params=["bubblewrap", "landlock"])
def sandbox(request, monkeypatch):
    if sys.platform != "linux":
        unavailable("the sandbox needs Linux")
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    try:
        return getattr(backends, f"find_{request.param}")(os.environ)
    except NoSandbox as error:
        unavailable(str(error))


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The folder in which copies are made."""
    (folder := tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def copy_of(sandbox, repo, temporary):
    with ExitStack() as copies:

        def make(revision="HEAD", setup="", root=repo.path, stop=None):
            tree = Tree.of(Repository(root), revision)
            return copies.enter_context(closing(Copy(tree, sandbox, stop or Event(), setup)))

        yield make
