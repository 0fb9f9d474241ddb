"""A new repository, for the demonstration."""

from collections.abc import Mapping
from pathlib import Path

from impanel.git.repository import Repository, author_environment

_DATE = "2026-01-01T00:00:00Z"  # fixed, so that every demo reviews the same commit
_AUTHOR = author_environment(_DATE, "demo@example.com")


def create(folder: Path, commits: Mapping[str, Mapping[str, str]]) -> Repository:
    """Create a repository. `commits` gives, for each message in order, the files to write."""
    repository = Repository(folder)
    repository.run("init", "--quiet", "--initial-branch=main")
    for message, files in commits.items():
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")
        repository.run("add", "--force", ".")
        repository.run("commit", "--quiet", "--no-gpg-sign", "--message", message, env=_AUTHOR)
    return repository
