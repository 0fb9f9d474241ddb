"""Reading the literal value that starts at a position in a text, with quotes or without."""

import re
from bisect import bisect_right
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from impanel.change.kinds import is_settings, is_source, suffix
from impanel.change.secrets.vocabulary import Suspicion, looks_random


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


class LiteralValue(NamedTuple):
    start: int
    end: int
    level: Suspicion = Suspicion.CERTAIN  # the most it allows: a bare word may be a variable


OPENING = r"""(?:[bfru]{1,2}|[@$ln])?\\?["'`]"""

_OPENING = re.compile(r"""(?:[bfru]{1,2}|[@$ln])?("{3}|'{3}|\\?["'`])""")
# A quote that a letter follows closes nothing, and neither does a doubled one.
_CLOSED = {
    quote: re.compile(rf"(?:\\.|{quote * 2}|{quote}(?=\w)|[^{quote}\n]){{0,4096}}+(?={quote})")
    for quote in "\"'`"
}
# Within another string, as in JSON, each of a literal's own escapes is escaped again.
_CLOSED['\\"'] = re.compile(r'(?:\\\\(?:\\.|[^"\n])|\\[^"\\\n]|[^"\\\n]){0,4096}+(?=\\")')
_LONGEST_WORD = 400  # beyond it, a value without quotes goes on only in the letters of a key
_KEY_LETTERS = re.compile(r"[\w+/.-]*+=*+")
_LINE = re.compile(rf"[^\r\n]{{0,{_LONGEST_WORD}}}+")
_IN_STRING = re.compile(rf"""(?:[^\\\r\n]|\\[^nrt"'\r\n]){{0,{_LONGEST_WORD}}}+""")

# What may stand before a name.
_LINE_START = re.compile(r"[-+ \t#;]*+(?:(?:export|env|arg|set|readonly|local) +|environment=)?")
_IN_QUERY = re.compile(r"\S[?&](?:amp;)?$")
_IN_CONNECTION = re.compile(r"[=:][^;]*; ?(?:\w+ )?$")

# What ends a value without quotes.
_END_OF_WORD = re.compile(r"\s|$")
_END_IN_QUERY = re.compile(r"""&(?:amp;)?(?:[a-z_][\w.\[\]-]*=|[${]|$)|["'`>)\]]*(?:\s|$)""", re.I)
_END_IN_CONNECTION = re.compile(r";(?: ?[a-z][a-z ]{2,30}=|\s*$)|$", re.IGNORECASE)
_NEXT_IN_CONNECTION = re.compile(r"(?:\S*|[^;=]*); ?[A-Za-z][A-Za-z ]{2,30}=")
_COMMENT = re.compile(r"\s[#;]")
_COMMAND = re.compile(r"\s(?=[A-Z_]{2,}=|\\$|&& |[a-z./][\w./-]+ (?:.* )?(?:--?[a-z]|\\$|\S+\.\w))")
_NAME = re.compile(r"\D*+(?:\d{1,3}+\D*+){0,2}")
_VARIABLE = re.compile(r"[A-Za-z_]+\d?[A-Za-z_]*[,;)]*")
_STATEMENT = re.compile(r"""[\[{] ?["'].*[,\]}]|.* (?:=> .*|[(\[{])""")
_EXPRESSION = re.compile(
    r"[&*!$@(\[{]{0,2}[A-Za-z_]\w*+(?:(?:[?!]?\.|->|::)[A-Za-z_$]\w*+)*+"
    r"(?P<brackets>[!?]?[(\[<{](?:.*[()\[\]{}<>,;:\"'`.\\]|[a-z_]*))?[!?]?[)\]},;:]*"
)


def quoted_value(source: ScannedText, start: int) -> LiteralValue | None:
    """The content of the string literal that opens at `start`."""
    text, opening = source.text, _OPENING.match(source.lowered, start)
    if opening is None:
        return None
    quote, first = opening[1], opening.end()
    if quote == "`" and source.syntax is Syntax.SHELL:
        return None  # a command
    around = source.string_at(opening.start(1))
    if around and around[1] == opening.start(1) and not text[first : first + 1].isalnum():
        return None  # the quote closes a string, as in `"password=" + password`
    limit = around[1] if around and around[1] >= first else len(text)
    if quote in _CLOSED and (found := _CLOSED[quote].match(text, first, limit)):
        return LiteralValue(*found.span())
    content, closed, _ = text[first : min(limit, first + 4096)].partition("\n")[0].partition(quote)
    is_raw = quote not in _CLOSED or (len(quote) == 1 and content.endswith("\\"))
    return LiteralValue(first, first + len(content)) if closed and is_raw else None


def bare_value(source: ScannedText, name_start: int, start: int) -> LiteralValue | None:
    """The value without quotes that a name is given."""
    text, sign = source.text, source.text[name_start:start]
    string = source.string_at(name_start)
    if string and string[1] < start:
        string = source.string_at(start - 1)
    rest = _match(_IN_STRING, text, start, string[1]) if string else _match(_LINE, text, start)
    place = _Surroundings(source.syntax, source.before(name_start), sign, string is not None)
    if place.lead.endswith("${"):
        return LiteralValue(start, start + _end_of_default(rest))
    if end := _end_of_parameter(place, rest):
        return LiteralValue(start, start + end, Suspicion.STRONG)
    fills_string = string is not None and string[0] == name_start and place.sets_variable
    if fills_string or place.takes_line:
        value = _whole(rest)
    else:
        inner = place.lead[string[0] - name_start :] if string else place.lead
        value = _word(rest, inner, ";" if source.syntax is Syntax.SHELL else ",;")
    if not value.isprintable() or (value.startswith(("'", '"', "`")) and not place.takes_line):
        return None
    if len(value) == len(rest) >= _LONGEST_WORD:
        value += _match(_KEY_LETTERS, text, start + len(value))
    return LiteralValue(start, start + len(value), _level(place, value))


class _Surroundings(NamedTuple):
    """What is around a value without quotes."""

    syntax: Syntax
    lead: str  # what stands before its name
    sign: str  # the name, and all up to the value
    in_string: bool

    @property
    def is_tight(self) -> bool:
        """Whether it reads as `name=value`, with no spaces."""
        return self.sign.endswith("=") and " " not in self.sign

    @property
    def sets_variable(self) -> bool:
        """Whether it reads as a shell's `NAME=value`."""
        return self.is_tight and self.sign.isupper()

    @property
    def is_flag(self) -> bool:
        return self.sign.startswith("-")

    @property
    def starts_line(self) -> bool:
        return _LINE_START.fullmatch(self.lead) is not None

    @property
    def takes_line(self) -> bool:
        """Whether the value may hold spaces, as in YAML and `.env` files."""
        if self.syntax is Syntax.UNKNOWN:
            return self.starts_line and (self.sets_variable or self.sign.endswith(": "))
        return self.starts_line and self.syntax is Syntax.SETTINGS


def _end_of_parameter(place: _Surroundings, rest: str) -> int | None:
    """Where a value ends in a URL's query or a connection string; None elsewhere."""
    if not place.is_tight:
        return None
    if _IN_QUERY.search(place.lead):
        return _find(_END_IN_QUERY, rest)
    if place.syntax is Syntax.CODE and not place.in_string:
        return None
    if _IN_CONNECTION.search(place.lead) or (place.in_string and _NEXT_IN_CONNECTION.match(rest)):
        return _find(_END_IN_CONNECTION, rest)
    return None


def _level(place: _Surroundings, value: str) -> Suspicion:
    """How sure it is that a value without quotes is a literal, and not code or prose."""
    if place.sets_variable and place.syntax in (Syntax.SETTINGS, Syntax.SHELL):
        return Suspicion.CERTAIN
    if _is_expression(value.partition(" ")[0]) or _is_expression(value):
        return Suspicion.NONE
    is_variable = place.sets_variable and not value.endswith((",", ")"))
    if is_variable and place.syntax is not Syntax.CODE:
        return Suspicion.CERTAIN
    if _reads_as_code(place, value):
        if is_variable and place.starts_line:
            return Suspicion.LIKELY
        may_be_key = _KEY_LETTERS.fullmatch(value) and not _NAME.fullmatch(value)
        return Suspicion.FAINT if may_be_key else Suspicion.NONE
    if is_variable or (place.is_flag and place.is_tight):
        return Suspicion.CERTAIN
    if place.syntax in (Syntax.UNKNOWN, Syntax.CODE):
        return Suspicion.STRONG if place.is_tight and place.in_string else Suspicion.LIKELY
    is_setting = place.is_tight or place.is_flag or place.takes_line
    return Suspicion.STRONG if is_setting else Suspicion.LIKELY


def _reads_as_code(place: _Surroundings, value: str) -> bool:
    is_packed = place.sign.endswith(":")  # as in minified code, where quotes are hard to pair
    if place.is_flag or (place.in_string and not is_packed):
        return False
    if place.syntax is Syntax.UNKNOWN:
        is_entry = place.takes_line and value[-1:].isalnum()
        return not is_entry and (is_packed or _VARIABLE.fullmatch(value) is not None)
    return place.syntax is Syntax.CODE


def _is_expression(value: str) -> bool:
    """Whether it is a call, an index, a chain of names, a list or a function."""
    if _STATEMENT.fullmatch(value):
        return True
    found = _EXPRESSION.fullmatch(value)
    if found is None or not (found["brackets"] or re.search(r"[a-z](?:\.|->|::)[A-Za-z_]", value)):
        return False
    return not looks_random(value) and not re.fullmatch(r"[\w.]*\d{3}\W?", value)


def _whole(rest: str) -> str:
    """The rest of a line, less a comment or the command that a variable is set for."""
    for pattern in (_COMMENT, _COMMAND):
        found = pattern.search(rest)
        if found and (rest[found.end() :][:1] == " " or not looks_random(rest[found.end() :][:12])):
            rest = rest[: found.start()]
    return rest.rstrip()


def _word(rest: str, lead: str, separators: str) -> str:
    """The first word, less the punctuation that belongs to what is around it."""
    word = rest[: _find(_END_OF_WORD, rest)]
    closers = "".join(
        two
        for one, two in ("()", "[]", "{}")
        if lead.count(one) > lead.count(two) and word.count(one) < word.count(two)
    )
    if "</" in word and lead.endswith(">"):
        return word.rpartition("</")[0]
    if closers or word != rest.rstrip():
        return word.rstrip(separators + closers)
    return word


def _end_of_default(rest: str) -> int:
    """Where the default ends in `${NAME:-default}`."""
    rest = rest[: _find(re.compile(r"(?<=\}).?\$\{|$"), rest)]
    word = rest[: _find(_END_OF_WORD, rest)]
    return word.rindex("}") if "}" in word else max(rest.find("}"), 0)


def _match(pattern: re.Pattern[str], text: str, start: int, end: int | None = None) -> str:
    found = pattern.match(text, start, len(text) if end is None else end)
    return found[0] if found else ""


def _find(pattern: re.Pattern[str], text: str) -> int:
    found = pattern.search(text)
    return found.start() if found else len(text)
