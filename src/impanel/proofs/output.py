"""A test's output as it is shown: plain, redacted, and short."""

import re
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
_TELLING = (r"^E {3}\S", r"^\s*\w*Error\b.*:", r"^error\b|: (?:fatal )?error|\.go:\d+|^panic", "")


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


def telling_line(output: str) -> str:
    """The line that best says why a run failed. It has no timings, so that it is repeatable."""
    lines = [line for line in output.splitlines() if line.strip()]
    found = (line for pattern in _TELLING for line in lines if re.search(pattern, line))
    line = re.sub(r"^E {3}|\(?\b[\d.]+ ?m?s\b\)?", "", next(found, "no output"))
    return " ".join(line.split())[:_LONGEST_LINE]
