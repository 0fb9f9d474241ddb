"""Secrets on added lines. A finding names the kind of secret, never the secret."""

import re
from collections.abc import Iterator
from itertools import pairwise

from impanel.analysers.edits import Edit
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
_FAKE = re.compile(
    r"example|sample|dummy|fake|placeholder|redacted|change.?me|your[-_]|not.?a?.?real|x{5}"
    r"|(\w)\1{7}|abcdefg|1234567|replace|insert|goes.?here|[-_]here$|deadbeef|qwerty|asdfgh|foobar",
    re.IGNORECASE,
)
# Parts of keys that their issuers print: GitHub's and Telegram's examples, and Azure's emulators.
_PUBLISHED = (
    "16C7e42F292c6912E7710c",
    "1B4a2e77838347a7E420ce",
    "AAHdqTcvCH1vGWJxfSeofS",
    "Eby8vdM02xNOcqFlqUwJPL",
    "C2y6yDjf5/R+ob0N8A7Cgv",
)
_PREFIX = re.compile(r"^(?:[a-z]{2,10}\d{0,2}[-_]){1,3}|^(?:AKIA|ASIA|AIza(?:Sy)?)")
_SHORTEST_KEY_LINE = 40
_CUT_SHORT = re.compile(r"[^-]{0,140}?(?:\.\.\.|…)")

_FIREBASE_FILE = re.compile(
    r"(?:google-services[^/]*\.json|GoogleService-Info[^/]*\.plist|firebase_options[^/]*\.dart)$"
)
_FIREBASE_FIELD = re.compile(
    r"firebase[\w.]*\W{0,3}[{(:]|auth_?domain|messaging_?sender_?id|storage_?bucket|gcm_sender_id",
    re.IGNORECASE,
)
_CLIENT_KEY_FIELD = re.compile(
    r"(?<![\w.-])(?:api_?key|current_key|google_(?:crash_reporting_)?api_key)\b"
    r"(?:</key>\s*[-+]?\s*<string>|\W*)$",
    re.IGNORECASE,
)
_FOR_CLIENTS = re.compile(
    r"(?:firebase\w*?api_?key\W*|(?:public|vite|react_app)_\w*maps\w*\W*"
    r"|(?:maps/api/js|maps/embed/v1/\w+|maps/api/staticmap)\?\S*key="
    r"|android\.(?:geo|maps\.v2)\.api_key\W+android:value\W*|google_maps_key\b[^<\n]*>"
    r"|GMSServices\.?\s?provideAPIKey\W*)$",
    re.IGNORECASE,
)
_SIGNED_URL = re.compile(r"[?&;](?:X-Amz-Credential|AWSAccessKeyId)=$", re.IGNORECASE)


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
    """The secrets on a hunk's added lines. A private key counts once, at its first line."""
    key_end: int | None = None
    for found in find_in_hunk(hunk, path):
        secret = found.secret
        if found.line.mark != "+":
            continue
        continues = key_end is not None and "BEGIN" not in hunk.body[key_end : secret.start]
        if not (secret.kind == PRIVATE_KEY and continues):
            yield found
        key_end = secret.end if secret.kind == PRIVATE_KEY else None


def _severity(found: HunkSecret, hunk: Hunk, path: str) -> Severity | None:
    secret, value = found.secret, found.value
    before, after = _around(secret, hunk)
    is_example = is_test(path) or suffix(path) in _PROSE or bool(_SAMPLE_PATH.search(path))
    if secret.kind == KEY_MATERIAL or is_public(value, path, before, after):
        return None
    if not secret.certain:
        mixed = len(value) >= 8 and any(map(str.isdigit, value)) and any(map(str.isalpha, value))
        plausible = not is_placeholder(value) and (looks_random(value) or mixed)
        return Severity.MINOR if plausible and not is_example else None
    if secret.kind == PRIVATE_KEY:
        is_fake = is_fake_private_key(value, after)
    else:
        is_fake = is_placeholder(value) or is_too_regular(value)
    if is_fake:
        return None if is_example else Severity.MINOR
    return Severity.MINOR if is_test(path) else Severity.CRITICAL


def _around(secret: Secret, hunk: Hunk) -> tuple[str, str]:
    """The new side's text just before an added secret, and just after it."""
    before = hunk.body[max(secret.start - _NEAR, 0) : secret.start]
    after = hunk.body[secret.end : secret.end + _NEAR]
    return _REMOVED_LINE.sub("", before), _REMOVED_LINE.sub("", after)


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
        suggested_fix="Revoke it, and read the new one from the environment or a secret store.",
        rule="secret",
    )


def is_placeholder(value: str) -> bool:
    """Whether a value is a placeholder, or an example that its issuer published."""
    return bool(_FAKE.search(value)) or any(part in value for part in _PUBLISHED)


def is_too_regular(key: str) -> bool:
    """Whether a key of a known shape is words, or counts like `abc123`, after its prefix."""
    body = _PREFIX.sub("", key)
    steps = sum(ord(two) - ord(one) not in (0, 1) for one, two in pairwise(body.lower()))
    counts = steps < len(body) / 2
    return counts or not any(looks_random(part) for part in (body, key[-24:]))


def is_fake_private_key(line: str, after: str) -> bool:
    """Whether a private key is too short, too uniform or cut off, and so not real."""
    return len(line) < _SHORTEST_KEY_LINE or len(set(line)) < 8 or bool(_CUT_SHORT.match(after))


def is_public(key: str, path: str, before: str, after: str) -> bool:
    """Whether a key is meant to be public, as in a signed link or an app's Firebase settings."""
    if key.startswith(("AKIA", "ASIA")):
        return bool(_SIGNED_URL.search(before))
    if not key.startswith("AIza"):
        return False
    same_object = before.rpartition("}")[2] + after.partition("}")[0]
    is_firebase = _FIREBASE_FILE.search(path) or _FIREBASE_FIELD.search(same_object)
    return bool((is_firebase and _CLIENT_KEY_FIELD.search(before)) or _FOR_CLIENTS.search(before))
