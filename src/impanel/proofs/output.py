"""A test's output as it is shown: plain, redacted, and short."""

import re
from collections.abc import Sequence
from itertools import chain

from impanel.change import redact

MOST_CHARACTERS = 4000
_LONGEST_LINE = 400
_GAP = "[…]"
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\([A-Z])")
# The sandbox cuts a flood of output anywhere, and half of a secret would not be recognised.
_CUT = re.compile(r"^.*\n(\[\d+ bytes left out\])\n.*", re.MULTILINE)
_FAILURE = re.compile(
    r"^E {3}|^error\b|Error\b|: (?:fatal )?error|\bFAIL|panic(?:ked at|:)|Assertion|^\s*[✖●] "
    r"|^\s*not ok|_test\.go:\d+"
)
# The line that says what failed, by the most reliable sign first.
_TELLING = (
    r"^E {3}(?!\s*\[ *\d+%\]$)\s*\S",  # not pytest's line of progress
    r"panicked at|^panic:|\.go:\d+: ",
    r"^\s*(?:\w+\.)*\w*(?:Error|Exception)\b(?: \[\w+\])?(?::|$)",
    r"^error\b|: (?:fatal )?error|Assertion\b",
    r"(?i)\bexpected\b",
    r"(?i)\bfail|^\s*not ok",
)


def plain(output: str) -> str:
    """Without colour codes and carriage returns."""
    return _ESCAPE.sub("", output).replace("\r\n", "\n").replace("\r", "\n")


def excerpt(output: str) -> str:
    """Redacted, then cut to whole lines: the last, those around a failure, and then the others."""
    text = redact(_CUT.sub(r"\1", output)).strip("\n")
    if len(text) <= MOST_CHARACTERS:
        return text
    lines = [
        it if len(it) <= _LONGEST_LINE else it[:_LONGEST_LINE] + _GAP for it in text.split("\n")
    ]
    backwards = range(len(lines) - 1, -1, -1)
    failures = [at for at, line in enumerate(lines) if _FAILURE.search(line)]
    around = (at + step for at in failures for step in (0, 1, 2, 3, 4, -1, -2))
    kept: set[int] = set()
    room = MOST_CHARACTERS - len(_GAP) - 1
    for at in chain(backwards[:4], around, backwards):
        if at in kept or at not in backwards:
            continue
        opens_gap = kept.isdisjoint((at - 1, at + 1))
        if (room := room - len(lines[at]) - 1 - opens_gap * (len(_GAP) + 1)) < 0:
            break
        kept.add(at)
    shown = (line if at in kept else _GAP for at, line in enumerate(lines) if {at, at + 1} & kept)
    return "\n".join(shown)


def failing_lines(output: str) -> list[str]:
    """The lines that report a failure, in the words of a known runner or compiler."""
    return [line for line in output.splitlines() if _FAILURE.search(line)]


def telling_index(lines: Sequence[str]) -> int:
    """Which line best says why a run failed; the last, if none has a known sign."""
    found = (at for sign in _TELLING for at, line in enumerate(lines) if re.search(sign, line))
    at = next(found, len(lines) - 1)
    message_follows = 0 <= at < len(lines) - 1 and lines[at].endswith(":")  # as in Rust
    return at + message_follows


def telling_line(output: str) -> str:
    """The line that best says why a run failed. It has no timings, so that it is repeatable."""
    lines = [line for line in output.splitlines() if line.strip()] or ["no output"]
    line = re.sub(r"^E {3}|\(?\b[\d.]+ ?m?s\b\)?", "", lines[telling_index(lines)])
    return " ".join(line.split())[:_LONGEST_LINE]
