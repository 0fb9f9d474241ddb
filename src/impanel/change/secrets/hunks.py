"""Secrets in a hunk. Each side is searched as the file has it, without the other's lines."""

from collections.abc import Iterator
from typing import NamedTuple

from impanel.change.secrets import find_secrets
from impanel.change.secrets.secret import Secret, merged
from impanel.domain.diff import DiffLine, Hunk


class HunkSecret(NamedTuple):
    secret: Secret  # its place in the hunk's body
    value: str
    line: DiffLine
    lead: str  # what stands before it, back to the start of its line or to another secret
    edit: int  # the same for all lines of one run of changes


def find_in_hunk(hunk: Hunk, path: str) -> list[HunkSecret]:
    rows = hunk.body.split("\n")[:-1]
    marks = {row[0] for row in rows}
    hidden = [other for mark, other in ("+-", "-+") if mark in marks] or ["-"]
    secrets = merged(secret for mark in hidden for secret in _on_side(rows, mark, path))
    return list(_placed(hunk, secrets))


def _on_side(rows: list[str], hidden: str, path: str) -> Iterator[Secret]:
    """The secrets of the side that lacks the rows with this mark, at their places in the body."""
    side = "".join([f"{row[1:]}\n" for row in rows if row[0] != hidden])
    remaining, end, shift = iter(rows), 0, 0
    for secret in find_secrets(side, path):
        while end <= secret.start:
            row = next(remaining)
            if row[0] == hidden:
                shift += len(row) + 1
            else:
                end, shift = end + len(row), shift + 1
        yield secret._replace(start=secret.start + shift, end=secret.end + shift)


def _placed(hunk: Hunk, secrets: list[Secret]) -> Iterator[HunkSecret]:
    lines, line = hunk.lines(), None
    end = position = edit = 0
    for secret in secrets:
        while line is None or end <= secret.start:
            line = next(lines)
            position, end = end + 1, end + len(line.text) + 2
            edit += line.mark == " "
        lead, value = hunk.body[position : secret.start], hunk.body[secret.start : secret.end]
        yield HunkSecret(secret, value, line, lead.strip(), edit)
        position = secret.end
