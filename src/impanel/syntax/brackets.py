"""Whether brackets and quotes pair up, by a language's lexical rules alone.

A grammar lags behind its language, and misreads what follows an error. The rules for comments and
literals hardly change, so this is a second opinion that does not share the grammar's mistakes.
"""

import re
from contextlib import suppress

_LINE_COMMENT = r"//[^\n]*"
_COMMENT = rf"{_LINE_COMMENT}|/\*(?s:.*?)\*/"
_STRING = r'"(?:[^"\\\n]|\\(?s:.))*+"'
_QUOTED = rf"{_STRING}|'(?:[^'\\\n]|\\(?s:.))*+'"
_OPENER = {")": "(", "]": "[", "}": "{"}


def _tokens(literals: str, unclosed: str, unknown: str = "(?!)") -> re.Pattern[str]:
    return re.compile(
        rf"{literals}|(?P<bracket>[][(){{}}])|(?P<unknown>{unknown})|(?P<unclosed>{unclosed})",
        re.MULTILINE,
    )


_TOKENS = {
    "go": _tokens(rf"{_COMMENT}|{_QUOTED}|`[^`]*+`", r"""/\*|["'`]"""),
    "java": _tokens(
        rf'{_COMMENT}|"""(?s:[^\\]|\\.)*?"""|(?!""")(?:{_QUOTED})', r"""/\*|["']""", r"\\u"
    ),
    "rust": _tokens(
        rf"{_LINE_COMMENT}|/\*(?:(?!/\*)(?s:.))*?\*/"
        r'|\b[bc]?r(?P<hashes>#*)"(?s:.*?)"(?P=hashes)|"(?s:[^"\\]|\\.)*+"'
        r"|'(?:[^'\\\n]|\\.[^'\n]{0,9})'",
        '"',
        # A nested comment, an unclosed raw string, or a script's heading.
        r'/\*|\b[bc]?r#*"|\A(?:#![^\[]|---)',
    ),
    "csharp": _tokens(
        rf'{_COMMENT}|^[ \t]*#[ \t]*(?!if)\w[^\n]*|@"(?:[^"]|"")*+"|(?!""")(?:{_QUOTED})'
        rf'|\$"(?!"")(?:[^"\\{{\n]|\\.|\{{\{{|\{{(?:[^{{}}"\n]|{_STRING})*+\}})*+"',
        r"""/\*|["']""",
        # `#if` can open a brace twice, and these strings can hold any code.
        r'^[ \t]*#[ \t]*if|"""|\$@?"|@\$"',
    ),
}

_SCRIPT_TOKEN = re.compile(
    rf"(?P<comment>{_COMMENT}|\A#![^\n]*)|(?P<operand>{_QUOTED}|\.?[\w$]+)"
    r"|/\*|\.\.\.|\+\+|--|<<|\S"
)
_REGEX = re.compile(r"(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]|\\(?s:.)|\$(?!\{))*+(`|\$\{|\Z)")
_STARTS_TAG = re.compile(r">|[\w$.:-]++(?!\s*[,=]|\s+extends\s)")
_TAG_TEXT = re.compile(
    rf"""(?:[\w\s$.:=-]|"[^"]*+"|'[^']*+'|{_COMMENT}|<[^<>]*+>)*+(/\s*>|>|\{{)"""
)
_JSX_TEXT = re.compile(r"[^{}<>]*+(\{|</[\w\s$.:-]*+>|<)")
_BEFORE_CONDITION = ("if", "for", "while")
_BEFORE_OPERAND = (
    "await", "case", "default", "delete", "do", "else", "in", "instanceof", "new", "of",
    "return", "throw", "typeof", "void", "yield",
)  # fmt: skip


class CannotTell(Exception):
    """Lexical rules are not enough for this language, or for this text."""


class _Unpaired(Exception):
    pass


def unpaired(language: str, text: str) -> str | None:
    """What does not pair up, or None if all does. Raises `CannotTell`."""
    nesting = _Nesting(text)
    try:
        if language in _TOKENS:
            _read_plain(_TOKENS[language], nesting)
        elif language in ("javascript", "typescript", "tsx"):
            _Script(nesting, jsx=language != "typescript").read()
        else:
            raise CannotTell
        if nesting.open:
            raise nesting.never_closed(*nesting.open[-1])
    except _Unpaired as fault:
        return str(fault)
    return None


class _Nesting:
    def __init__(self, text: str) -> None:
        self.text = text
        self.open: list[tuple[str, int]] = []  # each mark with its offset

    @property
    def innermost(self) -> str:
        return self.open[-1][0] if self.open else ""

    def add(self, bracket: str, offset: int) -> None:
        if bracket not in _OPENER:
            self.open.append((bracket, offset))
        elif not self.open:
            raise _Unpaired(f"{self._named(bracket, offset)} closes nothing")
        elif self.innermost != _OPENER[bracket]:
            raise _Unpaired(f"{self._named(bracket, offset)} meets {self._named(*self.open[-1])}")
        else:
            self.open.pop()

    def never_closed(self, mark: str, offset: int) -> _Unpaired:
        return _Unpaired(f"{self._named(mark, offset)} is never closed")

    def _named(self, mark: str, offset: int) -> str:
        line = self.text.count("\n", 0, offset) + 1
        return f"the {'backtick' if mark == '`' else f'`{mark}`'} of line {line}"


def _read_plain(tokens: re.Pattern[str], nesting: _Nesting) -> None:
    for token in tokens.finditer(nesting.text):
        if token["unknown"]:
            raise CannotTell
        if token["unclosed"]:
            raise nesting.never_closed(token[0], token.start())
        if token["bracket"]:
            nesting.add(token[0], token.start())


class _Script:
    """JavaScript and TypeScript, where what precedes a `/` or a `<` decides what it starts."""

    def __init__(self, nesting: _Nesting, *, jsx: bool) -> None:
        self._nesting = nesting
        self._text = nesting.text
        self._jsx = jsx
        self._at = 0
        self._after_operand = False
        self._previous = ""
        self._conditions: set[int] = set()  # the offsets of each `(` after `if`, `for` or `while`

    def read(self) -> None:
        steps = {"`": self._template, "<": self._tag, ">": self._children}
        with suppress(EOFError):
            while True:
                steps.get(self._nesting.innermost, self._code)()

    def _code(self) -> None:
        token = _SCRIPT_TOKEN.search(self._text, self._at)
        if token is None:
            raise EOFError
        self._at = token.end()
        if not token["comment"]:
            is_operand = token["operand"] and token[0] not in _BEFORE_OPERAND
            self._after_operand = bool(is_operand) or self._mark(token[0], token.start())
            self._previous = token[0]

    def _mark(self, mark: str, offset: int) -> bool:
        """Read a punctuation mark, and return whether it ends an operand."""
        nesting = self._nesting
        if mark in ("/*", '"', "'"):
            raise nesting.never_closed(mark, offset)
        if mark in _OPENER:
            ends_condition = bool(nesting.open) and nesting.open[-1][1] in self._conditions
            nesting.add(mark, offset)
            return not ends_condition
        if mark == "/" and not self._after_operand:
            if self._jsx and self._text[offset - 1] == "<" and nesting.open:
                raise nesting.never_closed(*nesting.open[-1])  # a closing tag in the middle of code
            self._consume(_REGEX)
            return True
        if mark == "(" and self._previous in _BEFORE_CONDITION:
            self._conditions.add(offset)
        may_be_tag = mark == "<" and self._jsx and not self._after_operand
        if mark in ("(", "[", "{", "`") or (may_be_tag and _STARTS_TAG.match(self._text, self._at)):
            nesting.add(mark, offset)
        return self._after_operand and mark in ("!", "++", "--")

    def _template(self) -> None:
        end = self._consume(_TEMPLATE_TEXT)[1]
        if not end:
            raise EOFError
        self._open_or_close("{" if end == "${" else None)

    def _tag(self) -> None:
        end = self._consume(_TAG_TEXT)[1]
        if end == ">":
            self._nesting.open.pop()
        self._open_or_close(end if end in ("{", ">") else None)

    def _children(self) -> None:
        end = self._consume(_JSX_TEXT)[1]
        self._open_or_close(end if end in ("{", "<") else None)

    def _open_or_close(self, mark: str | None) -> None:
        """Open `mark`, or with None close the template, tag or element that we are in."""
        if mark:
            self._nesting.add(mark, self._at - 1)
        else:
            self._nesting.open.pop()
        self._after_operand = mark is None

    def _consume(self, pattern: re.Pattern[str]) -> re.Match[str]:
        """Consume `pattern`. If it fails, a `/` or `<` was misread, so raise `CannotTell`."""
        found = pattern.match(self._text, self._at)
        if found is None:
            raise CannotTell
        self._at = found.end()
        return found
