"""Taking secrets out of text. Lines, quotes and everything around a secret stay as they are."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from impanel.change.secrets import find_secrets
from impanel.change.secrets.shapes import find_key_blocks, find_shapes
from impanel.change.secrets.values import PLACEHOLDER, Secret, merged
from impanel.domain.diff import DiffLine, FileChange, Hunk

# Stands on a removed line for a secret that was replaced. It says nothing about either value.
OLD_PLACEHOLDER = f"{PLACEHOLDER}_OLD_VALUE"
_CUT_HEADING_BYTES = 78


class HunkSecret(NamedTuple):
    secret: Secret  # its place in the hunk's body
    value: str
    line: DiffLine
    lead: str  # what stands before it, back to the start of its line or to another secret
    edit: int  # the same for all lines of one run of changes


def redact(text: str, path: str = "") -> str:
    """Replace each secret. Give any `path`: it shows whether values may stand without quotes."""
    return _replaced(text, find_secrets(text, path))


def redact_keys(text: str) -> str:
    """Replace only API keys and private keys, for text whose passwords are made up."""
    return _replaced(text, merged([*find_shapes(text), *find_key_blocks(text)]))


def redact_file(file: FileChange) -> FileChange:
    """Redact a file's hunks. A replaced secret reads differently from one that was kept."""
    found = [(hunk, find_in_hunk(hunk, file.path)) for hunk in file.hunks]
    added = {value for hunk, secrets in found for value in _added_values(hunk, secrets)}
    hunks = (
        replace(
            hunk,
            body=_replaced(hunk.body, [it.secret for it in secrets], set(_changed(secrets, added))),
            heading=_redact_heading(hunk.heading, file.path),
        )
        for hunk, secrets in found
    )
    return replace(file, hunks=tuple(hunks))


def count_redactions(original: Iterable[FileChange], redacted: Iterable[FileChange]) -> int:
    return _placeholders(redacted) - _placeholders(original)


def _replaced(text: str, secrets: Sequence[Secret], changed: Collection[Secret] = ()) -> str:
    parts, position = [], 0
    for secret in secrets:
        word = OLD_PLACEHOLDER if secret in changed else PLACEHOLDER
        parts += [text[position : secret.start], word]
        position = secret.end
    return "".join([*parts, text[position:]]) if parts else text


def _added_values(hunk: Hunk, secrets: Sequence[HunkSecret]) -> Iterator[str]:
    """What reads as the placeholder on added lines. A change may write that word itself."""
    yield from (each.value for each in secrets if each.line.mark == "+")
    if PLACEHOLDER in hunk.body:
        yield from (PLACEHOLDER for it in hunk.lines() if it.mark == "+" and PLACEHOLDER in it.text)


def _changed(secrets: Sequence[HunkSecret], added: Collection[str]) -> Iterator[Secret]:
    """The removed secrets that could be mistaken for an added one, but differ from it.

    Where as many secrets follow the same text on both sides of an edit, they are compared in
    order, so two that changed places show. Any other is unchanged if the file adds it again.
    """
    sides: dict[tuple[int, str, str], list[HunkSecret]] = defaultdict(list)
    for each in secrets:
        sides[each.edit, each.lead, each.line.mark].append(each)
    for (edit, lead, mark), removed in sides.items():
        if mark != "-":
            continue
        successors = sides.get((edit, lead, "+"), [])
        if len(successors) == len(removed):
            pairs = zip(removed, successors, strict=True)
            yield from (old.secret for old, new in pairs if old.value != new.value)
        elif added:
            yield from (old.secret for old in removed if old.value not in added)


def _redact_heading(heading: str, path: str) -> str:
    if len(heading.encode()) >= _CUT_HEADING_BYTES:  # git cut it, perhaps in the midst of a secret
        heading = heading.rpartition(" ")[0]
    return redact(heading, path)


def _placeholders(files: Iterable[FileChange]) -> int:
    return sum(hunk.body.count(PLACEHOLDER) for file in files for hunk in file.hunks)


def find_in_hunk(hunk: Hunk, path: str) -> list[HunkSecret]:
    """The secrets in a hunk. Each side is searched on its own, as the file has it."""
    rows = hunk.body.split("\n")[:-1]
    marks = {row[0] for row in rows}
    hidden = [other for mark, other in ("+-", "-+") if mark in marks] or ["-"]
    secrets = merged(secret for mark in hidden for secret in _on_side(rows, mark, path))
    return list(_with_lines(hunk, secrets))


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


def _with_lines(hunk: Hunk, secrets: list[Secret]) -> Iterator[HunkSecret]:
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
