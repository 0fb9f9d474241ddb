"""One replacement in a file's bytes, asked for by someone who has seen only its redacted text."""

import re
from collections.abc import Sequence

from impanel.change import PLACEHOLDER, find_secrets, redact
from impanel.domain.text import decode, encoding_of, rewrite
from impanel.tools.tool import ToolError

_ABOUT_SECRETS = (
    f"{PLACEHOLDER} stands for a secret. An edit may remove it or leave it where it is, but not "
    "write, move or split it; choose an `old` that ends before it or starts after it"
)


def replaced(data: bytes, path: str, old: str, new: str) -> bytes:
    """Every other byte stays, and `new` takes the file's encoding and line ends.

    `old` is sought in the redacted text, so that a guess cannot test a secret.
    """
    text = decode(data)
    shown = redact(text, path)
    start, end = _only_place(shown, old)
    line_end = shown.find("\n", start)
    is_crlf = shown.endswith("\r", 0, line_end) if line_end >= 0 else "\r\n" in shown
    new = new.replace("\r\n", "\n").replace("\n", "\r\n" if is_crlf else "\n")

    hidden = _hidden(text, path)
    before, within, after = (shown[:start], shown[start:end], shown[end:])
    first, taken, rest = (part.count(PLACEHOLDER) for part in (before, within, after))
    if first + taken + rest != len(hidden):
        raise ToolError(_ABOUT_SECRETS)
    if PLACEHOLDER not in new:
        del hidden[first : first + taken]
    elif taken > 1 and _leads(within) != _leads(new):  # they could have changed places
        raise ToolError(_ABOUT_SECRETS)
    try:
        return rewrite(data, _restored(before + new + after, hidden, path))
    except UnicodeError:
        encoding = encoding_of(data)
        raise ToolError(f"`new` cannot be written in this file's encoding, {encoding}") from None


def _only_place(text: str, old: str) -> tuple[int, int]:
    if not old:
        if text:
            raise ToolError("the file exists, so `old` must be the text to replace")
        return 0, 0
    lines = old.replace("\r\n", "\n").split("\n")
    pattern = re.compile(r"(?:\r\n|(?<!\r)\n)".join(map(re.escape, lines)))
    found = pattern.search(text)
    if found is None:
        raise ToolError("`old` is not in the file; copy it exactly, without the line numbers")
    if pattern.search(text, found.start() + 1):
        raise ToolError("`old` is in the file more than once; add the lines around it")
    return found.span()


def _hidden(text: str, path: str) -> list[str]:
    """What each placeholder of the redacted text stands for. A file may hold the word itself."""
    values, position = [], 0
    for secret in find_secrets(text, path):
        values += [PLACEHOLDER] * text.count(PLACEHOLDER, position, secret.start)
        values.append(text[secret.start : secret.end])
        position = secret.end
    return values + [PLACEHOLDER] * text.count(PLACEHOLDER, position)


def _leads(text: str) -> list[str]:
    return [part.rpartition("\n")[2] for part in text.split(PLACEHOLDER)[:-1]]


def _restored(shown: str, hidden: Sequence[str], path: str) -> str:
    text, *parts = shown.split(PLACEHOLDER)
    if len(parts) != len(hidden):
        raise ToolError(_ABOUT_SECRETS)
    spans = []
    for value, part in zip(hidden, parts, strict=True):
        if value != PLACEHOLDER:
            spans.append((len(text), len(text) + len(value)))
        text += value + part
    found = find_secrets(text, path) if spans else []
    if not all(any(it.start <= start and end <= it.end for it in found) for start, end in spans):
        raise ToolError("after this edit a secret in the file would no longer be known as one")
    return text
