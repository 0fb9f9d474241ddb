"""A change with the revisions on both sides of it."""

from dataclasses import dataclass

from impanel.domain.diff import FileChange
from impanel.domain.review import Subject
from impanel.git import Tree


@dataclass(frozen=True)
class Change:
    """`base` and `head` are None for a bare diff that belongs to no repository at hand."""

    subject: Subject
    files: tuple[FileChange, ...]
    description: str = ""
    base: Tree | None = None
    head: Tree | None = None
    bare: bool = False  # any trees were worked out from a diff, whose author could shape them
    notes: tuple[str, ...] = ()  # for the report: what was left out, and why
