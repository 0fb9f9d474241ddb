"""Untrusted text, made inert for a terminal, a CI log, Markdown and JSON."""

import json
import re
from typing import Any

from impanel.domain.text import printable

# A CI runner obeys "::name::" at the start of a line, and "##[" or "##vso[" anywhere in it.
# A forge obeys "/name" at the start of a line, and we obey our own even if it is indented.
_COMMAND = re.compile(
    r"^[^\S\n]*(?=::)|^(?=/\w)|^ +(?=/(?i:impanel|jury)(?!\S))|##\w*(?=\[)", re.MULTILINE
)
# Forges find mentions, references and addresses in the rendered text, where no backslash is left.
_LINK = re.compile(r"@(?!\s)|:(?=//)|www(?=\.)|[#!](?=\d)", re.IGNORECASE)
_MENTION = re.compile(r"@(?=\w)")
_MENTION_IN_SOURCE = re.compile(
    r"""(?P<code>^[ \t]*@(?=\w+(?:\.\w+)*\(|\w+(?:\.\w+)+$|(?:property|\w+method|dataclass)$)"""
    r"""|["']@(?=[\w-]+/[\w./-]+["']))|@(?=\w)""",
    re.MULTILINE,
)
_ZERO_WIDTH_SPACE = "\u200b"

_INLINE_MARKUP = re.compile(r"[\\`*\[\]|~]|(?<![^\W_])_|_(?![^\W_])")
_BLOCK_MARKUP = re.compile(r"^\d+(?=[.)](?: |$))|^(?=[#>+=/:-])")
_ENTITY = re.compile(r"&(?=#?\w+;)")
_TAG = re.compile(r"<(?![ =])")
CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
# What would act if a span were broken up, as a table cell or a cut-off comment breaks it.
_UNSAFE_IN_SPAN = re.compile(r"[`|@]|<[^ =]|://|www\.|\][(\[:]|##\w*\[", re.IGNORECASE)


def without_commands(text: str) -> str:
    """Put a backslash into whatever a CI runner or a forge would take as a command."""
    return _COMMAND.sub(r"\g<0>\\", text)


def plain(text: str) -> str:
    """Escape text for a terminal or a CI log."""
    return without_commands(printable(text))


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def plain_line(text: str) -> str:
    return without_commands(one_line(text))


def unlinked(text: str) -> str:
    """Put a zero-width space into mentions, references and URLs, so that no forge links them."""
    return _LINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)


def escape(text: str) -> str:
    """One line of Markdown that reads as `text`. Only harmless code spans keep their meaning."""
    pieces = CODE_SPAN.split(one_line(text))
    line = "".join(code(piece) if i % 2 else _prose(piece) for i, piece in enumerate(pieces))
    return _BLOCK_MARKUP.sub(r"\g<0>\\", line, count=1)


def paragraphs(text: str) -> str:
    """Like `escape`, but keeps the breaks between lines and paragraphs."""
    lines = "\n".join(escape(line) for line in printable(text).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", lines).strip()


def code(text: str) -> str:
    """A name or a path as a code span, or as escaped words where a span would not be safe."""
    line = one_line(text)
    if line and not _UNSAFE_IN_SPAN.search(line):
        return f"`{line}`"
    return _BLOCK_MARKUP.sub(r"\g<0>\\", _prose(line), count=1)


def code_block(text: str, language: str = "text") -> str:
    """A fenced block for reading. Mentions are broken up, since bots read inside fences too."""
    return _fenced(_MENTION.sub(f"@{_ZERO_WIDTH_SPACE}", plain(text)), language)


def source_block(text: str, language: str) -> str:
    """Like `code_block`, for code that will be copied: decorators and package scopes stay whole."""
    broken = _MENTION_IN_SOURCE.sub(lambda it: it["code"] or f"@{_ZERO_WIDTH_SPACE}", plain(text))
    return _fenced(broken, language)


def exact_block(text: str, language: str) -> str | None:
    """A fenced block for applying, such as a `suggestion`. None if it cannot be shown unchanged."""
    return _fenced(text, language) if is_inert(text) else None


def is_inert(text: str) -> bool:
    return plain(text) == text.replace("\r\n", "\n")


def to_json(value: Any, *, indent: int | None = 2) -> str:
    """ASCII JSON and a line feed. It reads back the same, and is safe to print in a CI log."""
    text = json.dumps(value, indent=indent, ensure_ascii=False, allow_nan=False)
    text = re.sub("[\ud800-\udfff]", "\ufffd", text)  # strict parsers refuse half a pair
    text = re.sub(r"[^\n -~]+", lambda found: json.dumps(found[0])[1:-1], text)
    return re.sub(r"#(?=#[\w\\]*\[)", r"\\u0023", text) + "\n"


def _prose(text: str) -> str:
    text = _TAG.sub("&lt;", _ENTITY.sub("&amp;", text))
    text = _INLINE_MARKUP.sub(r"\\\g<0>", unlinked(text))
    return re.sub(r"\$(?!\d+\.\d)", r"\\$", text)  # a price cannot close a formula


def _fenced(text: str, language: str) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence = "`" * max(3, longest + 1)
    body = text if text.endswith("\n") or not text else f"{text}\n"
    return f"{fence}{language}\n{body}{fence}"
