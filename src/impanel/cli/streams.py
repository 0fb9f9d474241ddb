"""Setting up the standard streams, so that closed, full or ASCII ones cannot fail a command."""

import io
import os
import sys
from typing import Any


class _BestEffortFile(io.FileIO):
    """A file that drops what it cannot write, for progress and warnings."""

    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare() -> None:
    if sys.stdout is None:
        sys.stdout = io.TextIOWrapper(io.FileIO(os.devnull, "w"), "utf-8")
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_utf_8 = sys.stdout.encoding.lower() == "utf-8"
        sys.stdout.reconfigure(errors="surrogateescape" if is_utf_8 else "backslashreplace")
    if sys.stderr is None:
        raw, encoding = _BestEffortFile(os.devnull, "w"), "utf-8"
    else:
        raw, encoding = (
            _BestEffortFile(sys.stderr.fileno(), "w", closefd=False),
            sys.stderr.encoding,
        )
    sys.stderr = io.TextIOWrapper(
        io.BufferedWriter(raw), encoding, "backslashreplace", line_buffering=True
    )
