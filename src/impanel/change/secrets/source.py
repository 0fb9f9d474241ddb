"""A text in which secrets are sought: its syntax, its lines and its string literals."""

import re
from bisect import bisect_right
from enum import Enum, auto
from functools import cached_property

from impanel.change.kinds import is_settings, is_source, suffix


class Syntax(Enum):
    CODE = auto()  # only what is quoted is a literal
    SETTINGS = auto()  # a value without quotes runs to the end of its line
    SHELL = auto()  # a value without quotes is one word
    UNKNOWN = auto()  # prose, or text without a path: it may hold any of the others


_TEMPLATE_ENDING = re.compile(r"(?:\.(?:example|sample|dist|template|tmpl|tpl|j2|erb|in|local))+$")
_SHELL_NAME = re.compile(r"(?:^|[/.])(?:(?:docker|container|make|proc)file[^/]*|envrc|\w*shrc)$")
_SHELL_SUFFIXES = ("sh", "bash", "zsh", "ksh", "fish", "bat", "cmd", "mk")
_QUOTING_SETTINGS = ("json", "json5", "jsonc", "hcl", "tfvars")
_PROSE = ("md", "mdx", "rst", "txt", "ipynb")
_TRANSLATION = re.compile(
    r"(?:^|/)(?:lang|langs|languages?|locales?|i18n|l10n|translations?|[\w-]+\.lproj)/"
    r"|(?:^|/)(?:strings\.xml|messages[\w.-]*\.(?:properties|json|ya?ml))$|\.(?:po|arb|xlf|resx)$"
)
# An apostrophe in a word or a Rust lifetime opens nothing. Triple quotes may span lines.
_STRING = re.compile(
    r"""\\.|"{3}|'{3}|`{3}|(?P<string>"(?:[^"\\\n]|\\.)*+"|`[^`\n]*+`"""
    r"""|(?:(?<!\w)(?<![&<](?='[a-z]+[ ,>]))|(?<=\b[bfru]))'(?:[^'\\\n]|\\.)*+')"""
)


class ScannedText:
    def __init__(self, text: str, path: str) -> None:
        self.text = text
        self.lowered = text.encode("ascii", "replace").decode().lower()  # keeps every position
        self._path = path.lower()

    @cached_property
    def syntax(self) -> Syntax:
        path = _TEMPLATE_ENDING.sub("", self._path)
        if suffix(path) in _SHELL_SUFFIXES or _SHELL_NAME.search(path):
            return Syntax.SHELL
        if is_settings(path) and suffix(path) not in _QUOTING_SETTINGS:
            return Syntax.SETTINGS
        return Syntax.CODE if is_source(path) and suffix(path) not in _PROSE else Syntax.UNKNOWN

    @cached_property
    def is_translation(self) -> bool:
        return _TRANSLATION.search(self._path) is not None

    def before(self, position: int) -> str:
        """The part of a line that leads up to a position, in lower case and of bounded length."""
        return self.lowered[max(position - 120, 0) : position].rpartition("\n")[2]

    def string_at(self, position: int) -> tuple[int, int] | None:
        """The span between the quotes of the literal that holds a position, or closes at it."""
        index = bisect_right(self._strings, (position, len(self.text))) - 1
        return self._strings[index] if index >= 0 and position <= self._strings[index][1] else None

    @cached_property
    def _strings(self) -> list[tuple[int, int]]:
        found = _STRING.finditer(self.text)
        return [(each.start() + 1, each.end() - 1) for each in found if each["string"]]
