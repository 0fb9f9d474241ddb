"""Values that have a key's shape and open nothing: placeholders, examples and public keys."""

import re
from itertools import pairwise

from impanel.change.secrets.vocabulary import looks_random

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


def is_made_up(value: str) -> bool:
    """Whether it says that it is a placeholder, or is an issuer's own example."""
    return bool(_FAKE.search(value)) or any(part in value for part in _PUBLISHED)


def is_too_regular(key: str) -> bool:
    """Whether a key of a known shape is words, or counts like `abc123`, after its prefix."""
    body = _PREFIX.sub("", key)
    steps = sum(ord(two) - ord(one) not in (0, 1) for one, two in pairwise(body.lower()))
    counts = steps < len(body) / 2
    return counts or not any(looks_random(part) for part in (body, key[-24:]))


def is_sketch_of_key(line: str, after: str) -> bool:
    """Whether a private key is too short to be one. Real ones too have runs of one letter."""
    return len(line) < _SHORTEST_KEY_LINE or len(set(line)) < 8 or bool(_CUT_SHORT.match(after))


def is_public(key: str, path: str, before: str, after: str) -> bool:
    """Whether it stands where it is meant to be handed to every user of an app or a link."""
    if key.startswith(("AKIA", "ASIA")):
        return bool(_SIGNED_URL.search(before))
    if not key.startswith("AIza"):
        return False
    same_object = before.rpartition("}")[2] + after.partition("}")[0]
    is_firebase = _FIREBASE_FILE.search(path) or _FIREBASE_FIELD.search(same_object)
    return bool((is_firebase and _CLIENT_KEY_FIELD.search(before)) or _FOR_CLIENTS.search(before))
