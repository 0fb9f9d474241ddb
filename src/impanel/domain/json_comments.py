"""Removing the `//` and `/* */` comments from JSON."""

import re

# A string or comment that is never closed matches too, which keeps the search linear in time.
_STRING_OR_COMMENT = re.compile(
    r'(?P<string>"(?:[^"\\\n]|\\.)*+"?)|//[^\r\n]*|/\*(?s:.*?)(?:\*/|(?P<unclosed>\Z))'
)


def without_comments(text: str, *, filler: str = "", allow_unclosed: bool = False) -> str:
    """`text` with `filler` for each character of a comment. Line feeds stay.

    A comment that is never closed is left for the parser to refuse, unless it is allowed.
    """

    def replacement(found: re.Match[str]) -> str:
        if found["string"] or (found["unclosed"] is not None and not allow_unclosed):
            return found[0]
        return "\n".join(filler * len(line) for line in found[0].split("\n"))

    return _STRING_OR_COMMENT.sub(replacement, text)
