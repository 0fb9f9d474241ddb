"""Secrets on added lines. A finding names the kind of secret, never the secret."""

import re
from collections.abc import Iterator

from impanel.analysers.edits import Edit
from impanel.analysers.harmless_keys import (
    is_made_up,
    is_public,
    is_sketch_of_key,
    is_too_regular,
)
from impanel.change import Secret
from impanel.change.kinds import is_test, suffix
from impanel.change.redaction import HunkSecret, find_in_hunk
from impanel.change.secrets.values import KEY_MATERIAL, PRIVATE_KEY
from impanel.change.secrets.vocabulary import looks_random
from impanel.domain.diff import Hunk
from impanel.domain.findings import Finding, Severity

_SAMPLE_PATH = re.compile(r"(?:^|[/.])(?:docs?|examples?|samples?|demos?|template)(?:[/.]|$)")
_PROSE = ("md", "mdx", "rst", "adoc")
_NEAR = 400
_REMOVED_LINE = re.compile(r"\n-.*")


def find_leaks(edit: Edit) -> Iterator[Finding]:
    removed: str | None = None
    for hunk in edit.file.hunks:
        for found in _added_secrets(hunk, edit.path):
            severity = _severity(found, hunk, edit.path)
            if severity is None:
                continue
            if removed is None:
                removed = "\n".join(each.text for each in edit.file.removed())
            if found.value not in removed:  # else it only moved
                yield _finding(edit.path, found.line.new, found.secret, severity)


def _added_secrets(hunk: Hunk, path: str) -> Iterator[HunkSecret]:
    """A private key counts once, at its first added line."""
    key_end: int | None = None
    for found in find_in_hunk(hunk, path):
        secret = found.secret
        if found.line.mark != "+":
            continue
        goes_on = key_end is not None and "BEGIN" not in hunk.body[key_end : secret.start]
        if not (secret.kind == PRIVATE_KEY and goes_on):
            yield found
        key_end = secret.end if secret.kind == PRIVATE_KEY else None


def _severity(found: HunkSecret, hunk: Hunk, path: str) -> Severity | None:
    secret, value = found.secret, found.value
    before, after = _around(secret, hunk)
    illustrates = is_test(path) or suffix(path) in _PROSE or bool(_SAMPLE_PATH.search(path))
    if secret.kind == KEY_MATERIAL or is_public(value, path, before, after):
        return None
    if not secret.certain:
        plausible = not is_made_up(value) and (looks_random(value) or _is_mixed(value))
        return Severity.MINOR if plausible and not illustrates else None
    if secret.kind == PRIVATE_KEY:
        is_fake = is_sketch_of_key(value, after)
    else:
        is_fake = is_made_up(value) or is_too_regular(value)
    if is_fake:
        return None if illustrates else Severity.MINOR
    return Severity.MINOR if is_test(path) else Severity.CRITICAL


def _around(secret: Secret, hunk: Hunk) -> tuple[str, str]:
    """The new side's text just before an added secret, and just after it."""
    before = hunk.body[max(secret.start - _NEAR, 0) : secret.start]
    after = hunk.body[secret.end : secret.end + _NEAR]
    return _REMOVED_LINE.sub("", before), _REMOVED_LINE.sub("", after)


def _is_mixed(value: str) -> bool:
    return len(value) >= 8 and any(map(str.isdigit, value)) and any(map(str.isalpha, value))


def _finding(path: str, line: int, secret: Secret, severity: Severity) -> Finding:
    certain = severity is Severity.CRITICAL
    return Finding(
        severity,
        path,
        f"{'A' if certain else 'What may be a'} secret is written into the file: {secret.kind}",
        line,
        evidence=(
            "Whoever can read the repository or its history can use it."
            if certain
            else "It may be made up. If it is real, whoever can read the repository can use it."
        ),
        suggested_fix="Revoke it, and read its successor from the environment or a secret store.",
        rule="secret",
    )
