"""A secret's place in a text, and the word that replaces it."""

from collections.abc import Iterable
from typing import NamedTuple

PLACEHOLDER = "REDACTED_SECRET"  # a plain word, so that it is valid with quotes and without
PRIVATE_KEY = "private key"
KEY_MATERIAL = "key material"  # lines that may be the middle of a private key


class Secret(NamedTuple):
    start: int
    end: int
    kind: str
    certain: bool = False


def merged(found: Iterable[Secret]) -> list[Secret]:
    """In order, with those that overlap joined into one."""
    secrets: list[Secret] = []
    for secret in sorted(found, key=lambda secret: secret.start):
        if not secrets or secret.start >= secrets[-1].end:
            secrets.append(secret)
        else:
            last = secrets[-1]
            better = secret if secret.certain and not last.certain else last
            secrets[-1] = better._replace(start=last.start, end=max(last.end, secret.end))
    return secrets
