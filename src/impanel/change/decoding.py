"""The text of changed files that are not UTF-8. Each side of each file is decoded on its own."""

import re
from collections.abc import Mapping
from dataclasses import replace

from impanel.domain.diff import ChangeKind, FileChange, Hunk
from impanel.domain.text import decode, decode_output, is_utf_8

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
_SIGNS = "@[\\]^_`{|}~"  # those that can be the second byte of a character
_MOST_LINES = 20


def decode_paths(file: FileChange) -> FileChange:
    """Decode the names of a file from `decode_diff` as a tree lists them."""
    if not is_escaped(f"{file.path}{file.old_path}"):
        return file
    old_path = file.old_path and decode_output(_bytes(file.old_path))
    return replace(file, path=decode_output(_bytes(file.path)), old_path=old_path)


def decode_message(message: str) -> str:
    return decode(_bytes(message))


def decode_hunks(file: FileChange) -> FileChange:
    """Decode the hunks of a file from `decode_diff`, guessing the encoding from its lines."""
    if not any(is_escaped(hunk.body) or is_escaped(hunk.heading) for hunk in file.hunks):
        return file
    old = [_bytes(f" {line.text}") for line in file.lines() if line.mark != "+"]
    new = [_bytes(f" {line.text}") for line in file.lines() if line.mark != "-"]
    # Taken in order, not by number: the hunks of parallel commits can share numbers.
    old_texts, new_texts = (iter(decode(b"\n".join(side)).split("\n")) for side in (old, new))
    hunks = []
    for hunk in file.hunks:
        body, raw = [], {}
        for line in hunk.lines():
            text = next(old_texts) if line.mark != "+" else ""
            if line.mark != "-":
                text, raw[line.new] = next(new_texts), _bytes(line.text)
            body.append(f"{line.mark}{text[1:]}\n")
        hunks.append(with_heading(replace(hunk, body="".join(body)), raw))
    latest = old if file.kind is ChangeKind.DELETED else new
    return replace(file, hunks=tuple(hunks), recoded=not all(map(is_utf_8, latest)))


def with_heading(hunk: Hunk, raw: Mapping[int, bytes]) -> Hunk:
    """Name the ASCII signs that decoding took into other characters. `raw` holds the new lines.

    In Shift-JIS, GBK and Big5 a character can end in the byte of `\\` or `|`. A shell or compiler
    that does not know the encoding acts on that sign, so jurors must learn of it.
    """
    taken: dict[str, list[str]] = {}
    for line in hunk.lines():
        if line.mark != "-" and not line.text.isascii():
            for sign in _SIGNS:
                if raw.get(line.new, b"").count(sign.encode()) > line.text.count(sign):
                    taken.setdefault(sign, []).append(str(line.new))
    if not taken:  # git cuts a heading at any byte, so one outside ASCII is dropped
        return hunk if hunk.heading.isascii() else replace(hunk, heading="")
    places = "; ".join(
        f"{sign} in line {', '.join(lines[:_MOST_LINES])}"
        + (" and more" if len(lines) > _MOST_LINES else "")
        for sign, lines in taken.items()
    )
    note = f"(not UTF-8: read byte by byte, the characters here also hold {places}, as ASCII)"
    return replace(hunk, heading=note)


def is_escaped(text: str) -> bool:
    """Whether text from `decode_diff` holds bytes that are not UTF-8."""
    return not text.isascii() and _ESCAPED_BYTE.search(text) is not None


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
