"""Frozen values as JSON, and their hashes."""

import dataclasses
import hashlib
import json
import zlib
from typing import TypeVar

from impanel.domain.stored import from_stored, to_stored
from impanel.journal.database import JournalError

T = TypeVar("T")


class UnreadableRecord(JournalError):
    """One stored value is damaged; the rest of the journal still works."""


def _with_all_fields(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return to_stored(value)


def digest(*values: object) -> str:
    text = json.dumps(values, default=_with_all_fields, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


def dump(value: object) -> bytes:
    return zlib.compress(json.dumps(value, default=to_stored).encode(), level=1)


def load(kind: type[T], data: bytes) -> T:
    try:
        return from_stored(kind, json.loads(zlib.decompress(data)))
    except (ValueError, TypeError, RecursionError, zlib.error) as error:
        raise UnreadableRecord(
            f"a stored {kind.__name__} is damaged, or a newer impanel wrote it ({error})"
        ) from error
