"""Reading what a CLI prints."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from impanel.domain.calls import CallFailure, FailureKind, Usage

_OPENING = re.compile(r"^[{\[]", re.MULTILINE)
_STATUS = r"(?:status|code|error|http)\W{0,4}"
# CLIs report a failure in words. The first pattern that matches decides; the rest are final.
_KINDS = {
    FailureKind.OVERFLOW: (
        r"prompt is too long|context[ _](?:window|length)|input token count|input is too long"
        rf"|exceeds the maximum length|request[ _]too[ _]large|{_STATUS}413\b"
    ),
    FailureKind.CUT_OFF: r"output token maximum|max_output_tokens|\bmax_tokens\b(?!:)",
    # A plan's allowance or a balance comes back in hours, if at all.
    FailureKind.FINAL: (
        r"usage limit|hit your \w* ?limit|insufficient_quota|credit balance|daily quota"
        rf"|content_filter|{_STATUS}40[0-4]\b"
    ),
    FailureKind.RATE_LIMITED: (
        r"rate[ _]?limit|too many requests|resource[ _]exhausted|\(429\)" rf"|{_STATUS}429\b"
    ),
    FailureKind.TRANSIENT: (
        rf"{_STATUS}(?:408|5\d\d)\b|overloaded|high demand|at capacity|timed out|fetch failed"
        r"|connection (?:error|failed|refused|reset|dropped)|unable to connect|disconnected"
        r"|error sending request|ECONN|EAI_AGAIN|socket hang up|empty response|: terminated$"
    ),
}
_LONGEST_REASON = 600
_SIGNED_OUT = re.compile(rf"{_STATUS}40?1\b|log(?:ged)? ?in|api.key|authenticat", re.IGNORECASE)
_WAIT = re.compile(r"(?:retry|try again) (?:in|after) (\d+(?:\.\d+)?) ?(ms|s)", re.IGNORECASE)


def events(output: str) -> Iterator[dict[str, Any]]:
    """The JSON objects that start a line, alone or in an array, whatever noise is between."""
    decoder, position = json.JSONDecoder(), 0
    while opening := _OPENING.search(output, position):
        try:
            value, position = decoder.raw_decode(output, opening.start())
        except (ValueError, RecursionError):
            position = opening.end()
            continue
        values = value if isinstance(value, list) else [value]
        yield from (each for each in values if isinstance(each, dict))


def total(counts: Mapping[str, Any], *names: str) -> int:
    return sum(count for name in names if isinstance(count := counts.get(name), int))


def failure(reason: str, usage: Usage, how_to_sign_in: str) -> CallFailure:
    kinds = (kind for kind, pattern in _KINDS.items() if re.search(pattern, reason, re.IGNORECASE))
    kind, wait = next(kinds, FailureKind.FINAL), _WAIT.search(reason)
    seconds = float(wait[1]) / (1000 if wait[2] == "ms" else 1) if wait else None
    message = " ".join(reason.split())[:_LONGEST_REASON]
    if kind is FailureKind.FINAL and _SIGNED_OUT.search(reason):
        message += f" (to sign in, {how_to_sign_in})"
    return CallFailure(message, kind, retry_after=seconds, usage=usage)
