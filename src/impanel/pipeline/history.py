"""Reviews that the journal holds."""

from pathlib import Path

from impanel.domain.errors import InputError
from impanel.domain.review import Review
from impanel.git import Repository
from impanel.journal import Journal
from impanel.pipeline.session import REVIEW


def stored_review(journal: Journal, run: str | None, folder: Path) -> Review:
    """The review of `run`, or else the latest of the repository around `folder`."""
    if run:
        row = journal.find(run)
        if row.is_fix:
            raise InputError(f"run {row.id} is a fix; `impanel runs show {row.id}` shows it")
        if (review := journal.get(row.id, REVIEW, Review)) is None:
            raise InputError(f"run {row.id} has no report; `impanel --resume {row.id}` finishes it")
        return review
    repository = Repository.containing(folder)
    for row in journal.runs(root=str(repository.root) if repository else None):
        if review := journal.get(row.id, REVIEW, Review):
            return review
    raise InputError("no review has been run here yet; `impanel review` runs one")
