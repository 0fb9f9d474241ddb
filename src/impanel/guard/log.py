"""Every decision, as a line of JSON. It names tools, files and domains, and quotes no argument."""

import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from impanel.guard.folders import Environment, open_private, state_folder

_MOST_BYTES = 5_000_000
_OLDER, _NEWER = "log.1.jsonl", "log.jsonl"
_UNKNOWN = {
    **dict.fromkeys(("time", "agent", "session", "tool"), ""),
    "decision": "unknown",
    "rule": "error",
    "reason": "This line of the log is damaged, or a newer impanel wrote it.",
    "audit": False,
}


def record(env: Environment, **entry: object) -> None:
    path = state_folder(env) / _NEWER
    line = json.dumps({"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), **entry})
    with os.fdopen(open_private(path, os.O_WRONLY | os.O_APPEND), "ab", 0) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        size = os.fstat(file.fileno()).st_size
        # Only the call that crosses the limit moves the file, however many have it open.
        if size <= _MOST_BYTES < size + file.write(f"{line}\n".encode()):
            path.replace(path.with_name(_OLDER))


def entries(env: Environment) -> Iterator[Any]:
    """Each line of the log, oldest first. One that is not JSON, as after a full disk, is None."""
    for name in (_OLDER, _NEWER):
        with suppress(FileNotFoundError), (state_folder(env) / name).open("rb") as file:
            for line in file:
                try:
                    yield json.loads(line)
                except (ValueError, RecursionError):
                    yield None


def decisions(env: Environment) -> Iterator[dict[str, Any]]:
    """The entries, with each unreadable one shown as unknown: it may have been a refusal."""
    for entry in entries(env):
        keys = entry if isinstance(entry, dict) else {}
        is_whole = all(type(keys.get(key)) is type(like) for key, like in _UNKNOWN.items())
        yield entry if is_whole else _UNKNOWN
