"""Private keys in PEM, OpenSSH and PGP blocks."""

import re
from collections.abc import Iterator

from impanel.change.secrets.randomness import looks_random
from impanel.change.secrets.secret import KEY_MATERIAL, PRIVATE_KEY, Secret

# What stands between the lines of a key: marks, indentation, quotes, `\n` and comment signs.
_GLUE = r"(?:\\+[nr]|[\s\"'`+,;\\#*>|()/-]|b(?=[\"'])){0,200}+"
_CHUNK = r"[A-Za-z0-9][A-Za-z0-9+/]*+=*+"
_BEGIN = re.compile(r"BEGIN ([A-Z0-9 ]{3,40}?) ?----")
_KEY_LINE = re.compile(
    rf"{_GLUE}(?:(?:Proc-Type|DEK-Info|Version|Comment):[^\n\\]*+|=?(?P<chunk>{_CHUNK}))"
)
_KEY_END = re.compile(rf"{_GLUE}(?:=\w{{4}}{_GLUE})?END ")
_LONE_LINE = re.compile(
    r"\n[ \t\"'`+#*>/-]{0,200}+([A-Za-z0-9][A-Za-z0-9+/]{59,75}+=*+)(?:\\n|[ \r\"'`+,;\\])*+$",
    re.MULTILINE,
)
_PRIVATE_END = re.compile(r"END [A-Z0-9 ]{0,30}PRIVATE KEY")
_LAST_LINE = re.compile(rf"^{_GLUE}({_CHUNK}){_GLUE}\Z", re.MULTILINE)


def find_key_blocks(text: str) -> Iterator[Secret]:
    """One secret for each line of a private key."""
    known: set[int] = set()  # the ends of lines whose block is named, be it private or public
    position = 0
    while begin := _BEGIN.search(text, position):
        position = begin.end()
        for start, position in _block_lines(text, begin.end()):
            known.add(position)
            if "PRIVATE" in begin[1]:
                yield Secret(start, position, PRIVATE_KEY, certain=True)
    # A hunk may show a key without its first line.
    for line in _LONE_LINE.finditer(f"\n{text}"):
        if line.end(1) - 1 not in known and looks_random(line[1]) and not _is_hex(line[1]):
            yield Secret(line.start(1) - 1, line.end(1) - 1, KEY_MATERIAL)
    for end in _PRIVATE_END.finditer(text):
        if last := _LAST_LINE.search(text, max(end.start() - 200, 0), end.start()):
            yield Secret(*last.span(1), KEY_MATERIAL)


def _block_lines(text: str, position: int) -> Iterator[tuple[int, int]]:
    while line := _KEY_LINE.match(text, position):
        position, chunk = line.end(), line["chunk"]
        if chunk is None:  # a header of an encrypted key
            continue
        if text.startswith(("(", "_", "."), position) and not looks_random(chunk):
            return  # code that handles keys
        if len(chunk) < 16 and (chunk == "END" or not _KEY_END.match(text, position)):
            return
        yield line.span("chunk")


def _is_hex(value: str) -> bool:
    return not value.strip("0123456789abcdefABCDEF")
