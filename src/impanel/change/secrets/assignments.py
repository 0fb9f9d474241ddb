"""Secrets that are known by what they are assigned to: a name, a header or a command's option."""

import re
from collections.abc import Callable, Iterator
from itertools import chain
from typing import NamedTuple

from impanel.change.secrets.literals import (
    OPENING,
    LiteralValue,
    ScannedText,
    Syntax,
    bare_value,
    quoted_value,
)
from impanel.change.secrets.values import PLACEHOLDER, Secret, is_secret
from impanel.change.secrets.vocabulary import STEMS, Suspicion, looks_random, suspicion_of


class Name(NamedTuple):
    text: str
    start: int
    lead: str  # what stands before it on its line


# All patterns here are matched in lower case.
_QUOTE = r"""(?:\\?["'`])"""
_SPACE = r"[ \t]{0,80}+"
_NEXT_LINE = rf"\r?\n[-+]?{_SPACE}"
_GAP = rf"{_SPACE}(?:{_NEXT_LINE})?"
_TYPE = r"(?:\??: ?(?:&'?)?[a-z][\w.|?<>\[\] ]{1,40}?| string| as string|\[\w*\])"
_SIGN = rf"(?:(?::=|=>|[!=]==?|\?=|<-)(?=\s|{OPENING})|:(?!:)|=)"
_OR = (
    r"(?:\|\|=?|\?\?=?|\?:|or\b|\| ?default[( ]"
    r"|\.(?:unwrap_or\w*|or_?else|getorelse)\((?:\|\w*\|)?)"
)
_DEFAULT = r"(?:(?:\w+=\w+, )?(?:default_?(?:value)?|fallback|value) ?[:=] ?)?"
_VALUE_FIELD = rf"{_QUOTE}?(?:parameter)?(?:value|default){_QUOTE}?{_SPACE}[:=]{_SPACE}"

# What may join a name to its value. The group's name picks the reader.
_LINK = re.compile(
    rf"(?P<fallback>(?:(?:{_QUOTE}[\])]{{1,2}})?{_GAP}{_OR}|{_QUOTE}\) ?\{{){_GAP}(?={OPENING}))"
    rf"|(?P<pair>{_QUOTE}?(?:,| \{{)?(?:{_SPACE}(?:#[^\n]{{0,200}}+)?{_NEXT_LINE}"
    rf"(?:(?:type|description|sensitive)\b[^\n]{{0,200}}+{_NEXT_LINE}){{0,3}}|{_SPACE}){_VALUE_FIELD})"
    rf"|(?P<element>(?:</(?:key|name)>{_GAP}<(?:value|string)|{_QUOTE}?(?: [^<>\n]{{0,80}}+)?)>"
    r"(?:<!\[cdata\[)?(?=[^\n]{1,400}?</))"
    rf"|(?P<argument>{_QUOTE},{_GAP}{_DEFAULT}(?={OPENING}))"
    rf"|(?P<assignment>{_QUOTE}?\]?(?:{_TYPE}(?= =\s| ?={OPENING}))?{_SPACE}{_SIGN}{_SPACE})"
    rf"|(?P<call>(?:\.equals)?\({_GAP}(?={OPENING}))"
    r"|(?P<word>[ \t]{1,40}+(?=[^\s=]))"
)
# Most names in code are passed on or declared, and these two set them aside quickly.
_MAY_LINK = r"(?![);]|\.(?!unwrap|or|getor|equals)|, (?!.?value))"
_NO_LITERAL = re.compile(r"(?::| =) [a-z_.]++[),;]")
_NAME_ENDS = [re.compile(rf"{stem}(?:-?\w){{0,40}}+{_MAY_LINK}") for stem in STEMS]
_NAME_BACKWARDS = re.compile(r"[\w.-]*")

# What may stand between a sign and its literal.
_UNQUOTED = re.compile(r'(?:\\.|[^"])+')
_WRAPPED = re.compile(rf"\(?{_GAP}(?={OPENING})")
_LOOKUP = re.compile(
    rf"(?:[\w.:$]{{0,40}}(?:env|fetch|get|config|property)\w*\({_GAP}{_QUOTE}[\w.-]++{_QUOTE},{_GAP}"
    rf"{_DEFAULT}|[\w.:$>?()\[\]\"'-]{{1,100}}+{_GAP}{_OR}{_GAP}|field\({_DEFAULT}"
    rf"|convertto-securestring )(?={OPENING})"
)
_CONVERSION = re.compile(rf"(?:new )?[\w.:\[\]]{{1,40}}+\({_GAP}(?={OPENING})")
_ITEM = re.compile(rf",?{_GAP}(?={OPENING})")
_JOINED = re.compile(rf"{_GAP}[+.\\]?{_GAP}(?={OPENING})")
_BLOCK = re.compile(rf"[|>][-+]?{_SPACE}{_NEXT_LINE}")
_ANCHOR = re.compile(r"&[a-z][a-z_-]++ (?=\S)|!!str ")
_SHELL_DEFAULT = re.compile(r"\$\{[\w.-]++:(?:[-=]|(?![?+]|\d+:))(.*)\}")
_COMPARED = re.compile(rf"{_QUOTE}(?::| in | not in | [!=]=)")
_OTHER_VALUE = re.compile(rf"[^\n]{{0,4096}}+\n\+{_SPACE}{_VALUE_FIELD}")
_END_OF_ELEMENT = re.compile(r"(?:\]\]>)?</[\w:.-]+>")

# What may stand before a name.
_NAME_FIELD = re.compile(rf"(?:(?<!-)(?:name|key){_QUOTE}? ?[:=>]|variable){_SPACE}{_QUOTE}?$")
_SETTER = re.compile(
    rf"(?:env|fetch|get|config|define|property|setting|set|put|variable|map\.of|flag\.)[\w.]*"
    rf"\(\s*(?:\w+, )?{_QUOTE}$"
)
_DECLARATION = re.compile(r"[-+ \t]*(?:env|#define|setenv|set(?: -\w+)*|machine \S+ login \S+) +")

# Places that need no name. Each pattern ends where the value starts.
_OPTIONS = r"[^\n|;]{0,200}?"
_UNNAMED = [
    (re.compile(pattern), kind, level)
    for pattern, kind, level in (
        (
            rf"authorization{_QUOTE}?[\]:=>, ]{{1,6}}{_QUOTE}?(?:bearer|basic|token|bot|apikey) ",
            "authorization header",
            Suspicion.LIKELY,
        ),
        (rf"identified (?:with \w+ )?by (?={OPENING})", "credential", Suspicion.CERTAIN),
        (rf"curl {_OPTIONS}(?:-u|--user) ?{_QUOTE}?[\w.@$-]*:", "credential", Suspicion.CERTAIN),
        (rf"mysql\w*(?= ){_OPTIONS} -p(?=\S)", "credential", Suspicion.STRONG),
        (r"sshpass -p ?", "credential", Suspicion.CERTAIN),
        (rf"login(?= ){_OPTIONS} -p ", "credential", Suspicion.STRONG),
        (rf"redis-cli(?= ){_OPTIONS} -a ", "credential", Suspicion.CERTAIN),
        *(
            (
                rf"{call} ?=? ?\((?:[\w.]+, ?)?{_QUOTE}[\w.@-]+{_QUOTE}, ?(?={OPENING})",
                "credential",
                Suspicion.LIKELY,
            )
            for call in ("auth", "login", "credentials?", "getconnection")
        ),
    )
]
_SCHEMES = [re.compile(rf"{it} ([a-z0-9][a-z0-9._~+/-]{{15,}}+=*)") for it in ("bearer", "basic")]
_SECRET_DATA = re.compile(r"data:[ \t\r]*+((?:\n[-+]?[ \t]{2}[^\n]*+)++)")
_ENTRY = re.compile(r"\n[-+]?[ \t]++([\w.-]++): ++")
_ANY_VALUE = re.compile(rf"value{_QUOTE}? ?[:=]{_SPACE}")
_OPENS_PAIR = re.compile(rf"(?:- |\{{ ?|<\w+ ){_QUOTE}?$")
_LATER_NAME = re.compile(
    rf"{_QUOTE}?,?{_GAP}{_QUOTE}?(?:name|key){_QUOTE}? ?[:=] ?{_QUOTE}?([\w.-]{{1,80}}+)"
)
_FIRST_VALUE = re.compile(rf"{_SPACE}(?=value: ){_VALUE_FIELD}")


def find_assigned(text: str, path: str) -> Iterator[Secret]:
    source = ScannedText(text, path)
    finders = (_after_names, _before_names, _unnamed, _in_manifests)
    for name, value, kind in chain.from_iterable(find(source) for find in finders):
        start, end, level = value
        if default := _SHELL_DEFAULT.fullmatch(text, start, end):
            start, end = default.span(1)
        if source.is_translation:
            level = min(level, Suspicion.LIKELY)
        if PLACEHOLDER not in text[start:end] and is_secret(text[start:end], name, level):
            yield from (Secret(*span, kind) for span in _between_quotes(text, start, end))


def _between_quotes(text: str, start: int, end: int) -> list[tuple[int, int]]:
    """The value's spans, less each double quote that may open or close a string around it."""
    if text.endswith(("'", "`"), 0, start):
        return [(start, end)]
    return [part.span() for part in _UNQUOTED.finditer(text, start, end)]


def _after_names(source: ScannedText) -> Iterator[tuple[str, LiteralValue, str]]:
    text, lowered = source.text, source.lowered
    ends = {found.end() for pattern in _NAME_ENDS for found in pattern.finditer(lowered)}
    for end in sorted(ends):
        if source.syntax is Syntax.CODE and _NO_LITERAL.match(lowered, end):
            continue
        if (link := _LINK.match(lowered, end)) is None:
            continue
        written = next(_NAME_BACKWARDS.finditer(text[max(end - 80, 0) : end][::-1]))[0][::-1]
        if (level := suspicion_of(written)) and PLACEHOLDER not in written:
            start = end - len(written)
            name = Name(written, start, source.before(start))
            for value in _READERS[link.lastgroup or ""](source, name, link.end()):
                yield written, _at_most(value, level), "credential"


def _before_names(source: ScannedText) -> Iterator[tuple[str, LiteralValue, str]]:
    """The values of pairs whose `value` comes before their `name`."""
    for field in _ANY_VALUE.finditer(source.lowered):
        if _OPENS_PAIR.search(source.before(field.start())):
            for value in _literal(source, field.start(), field.end()):
                if found := _LATER_NAME.match(source.lowered, value.end):
                    name = source.text[slice(*found.span(1))]
                    level = min(suspicion_of(name), Suspicion.STRONG)
                    yield name, _at_most(value, level), "credential"


def _unnamed(source: ScannedText) -> Iterator[tuple[str, LiteralValue, str]]:
    for pattern, kind, level in _UNNAMED:
        for found in pattern.finditer(source.lowered):
            for value in _literal(source, found.end() - 1, found.end()):
                if value.level:
                    yield "", value._replace(level=level), kind
    for pattern in _SCHEMES:
        for found in pattern.finditer(source.lowered):
            yield "", LiteralValue(*found.span(1), Suspicion.FAINT), "authorization header"


def _in_manifests(source: ScannedText) -> Iterator[tuple[str, LiteralValue, str]]:
    """The data of a Kubernetes Secret, and a `value` whose name is above the start of a hunk."""
    text = source.lowered
    if first := _FIRST_VALUE.match(text):
        for value in _literal(source, text.index("value"), first.end()):
            yield "", _at_most(value, Suspicion.FAINT), "credential"
    if "kind: secret" not in text:
        return
    for document in re.finditer(r"(?:(?!\n[-+ ]?---).)++", text, re.DOTALL):
        if re.search(r"^[-+ ]?kind: secret\s*$", document[0], re.MULTILINE):
            for block in _SECRET_DATA.finditer(text, *document.span()):
                if not text.endswith("meta", 0, block.start()):
                    for entry in _ENTRY.finditer(text, *block.span(1)):
                        for value in _literal(source, entry.start(1), entry.end()):
                            yield entry[1], _at_most(value, Suspicion.LIKELY), "credential"


def _assignment(source: ScannedText, name: Name, start: int) -> Iterator[LiteralValue]:
    """Read `password = "…"`, in all the ways that languages and settings files spell it."""
    text = source.lowered
    if name.lead.endswith("${"):
        if default := _SHELL_DEFAULT.match(text, name.start - 2, start + 4096):
            yield from _literal(source, name.start, default.start(1))
        return
    end = name.start + len(name.text)
    if text[end:start] in (" =", " :") and _takes_word(name):
        yield from _word(source, name, end + 1)  # the sign is the value's first character
        return
    is_branch = re.search(rf"\? {_QUOTE}?$", name.lead)  # `shown ? "password" : "text"`
    ends_sentence = text[end] in "\"'" and re.search(r"\w \w+ $", name.lead)
    is_arm = name.lead.endswith("::") and "=>" in text[end:start]  # `Method::ApiKey => "…"`
    strongest = Suspicion.FAINT if is_branch or ends_sentence or is_arm else Suspicion.STRONG
    if between := _WRAPPED.match(text, start) or _LOOKUP.match(text, start):
        if value := quoted_value(source, between.end()):
            is_plain = source.syntax in (Syntax.SETTINGS, Syntax.SHELL) and name.text.isupper()
            if between.end() == start or _is_operand(source, value):
                yield value if is_plain and text[start - 1] == "=" else _at_most(value, strongest)
                yield from _further(source, _JOINED, _after(source, value))
                return
    elif text.startswith("[", start) and _ITEM.match(text, start + 1):
        yield from _further(source, _ITEM, start + 1)
        return
    elif (between := _CONVERSION.match(text, start)) and (
        value := quoted_value(source, between.end())
    ):
        is_string = re.search(r"str|byte|some|from", between[0])
        yield _at_most(value, Suspicion.LIKELY if is_string else Suspicion.FAINT)
        return
    yield from _literal(source, name.start, start)


def _further(source: ScannedText, between: re.Pattern[str], start: int) -> Iterator[LiteralValue]:
    """The strings of a list, or the later parts of a long string."""
    while (gap := between.match(source.lowered, start)) and (
        item := quoted_value(source, gap.end())
    ):
        yield _at_most(item, Suspicion.FAINT)
        start = _after(source, item)


def _fallback(source: ScannedText, name: Name, start: int) -> Iterator[LiteralValue]:
    """Read `process.env.DB_PASSWORD || "…"`."""
    if (value := quoted_value(source, start)) and _is_operand(source, value):
        yield value if name.text.isupper() else _at_most(value, Suspicion.STRONG)


def _argument(source: ScannedText, name: Name, start: int) -> Iterator[LiteralValue]:
    """Read `getenv("DB_PASSWORD", "…")`. In a list of names, the next string is no password."""
    if (value := quoted_value(source, start)) and _is_operand(source, value):
        setter = _SETTER.search(source.lowered, max(name.start - 120, 0), name.start)
        strongest = Suspicion.CERTAIN if name.text.isupper() else Suspicion.STRONG
        follows_flag = name.text.startswith("--") and source.text[value.start] != "-"
        yield _at_most(value, strongest if setter or follows_flag else Suspicion.FAINT)


def _pair(source: ScannedText, name: Name, start: int) -> Iterator[LiteralValue]:
    """Read `name: DB_PASSWORD` and then `value: …`. In a patch, the new value follows the old."""
    if not _NAME_FIELD.search(name.lead):
        if source.text[name.start - 1 : name.start] in "\"'":
            yield from _argument(source, name, start)
        return
    other = _OTHER_VALUE.match(source.lowered, start)
    for position in (start, other.end()) if other else (start,):
        field = max(source.lowered.rfind(it, name.start, position) for it in ("value", "default"))
        for value in _literal(source, field, position):
            is_literal = value.level >= Suspicion.LIKELY and name.text.isupper()
            yield (
                value._replace(level=Suspicion.CERTAIN)
                if is_literal
                else _at_most(value, Suspicion.STRONG)
            )


def _element(source: ScannedText, name: Name, start: int) -> Iterator[LiteralValue]:
    """Read `<password>…</password>` and `<entry key="password">…</entry>`."""
    is_named = re.search(r"<(?:\w+:)?$", name.lead) or _NAME_FIELD.search(name.lead)
    end = _END_OF_ELEMENT.search(source.text, start, start + 450)
    if is_named and end and not re.search(r"[\n]|<\w+[ >]", source.text[start : end.start()]):
        is_page = source.syntax is Syntax.CODE  # in HTML, an element's text is a label
        yield LiteralValue(start, end.start(), Suspicion.LIKELY if is_page else Suspicion.STRONG)


def _call(source: ScannedText, name: Name, start: int) -> Iterator[LiteralValue]:
    """Read `setPassword("…")`. Other functions may take a prompt or the name of a field."""
    if value := quoted_value(source, start):
        sets = re.search(r"(?:^|\.)(?:set|with)", name.text, re.IGNORECASE)
        yield _at_most(value, Suspicion.STRONG if sets else Suspicion.LIKELY)


def _word(source: ScannedText, name: Name, start: int) -> Iterator[LiteralValue]:
    """Read `--password …`, `ENV DB_PASSWORD …` and `PASSWORD '…'`. Most such words are prose."""
    starts_line = not name.lead.strip("-+ \t")
    is_setting = starts_line and source.syntax is Syntax.SETTINGS
    if is_setting or _takes_word(name):
        for value in _literal(source, name.start, start):
            word = source.text[value.start : value.end]
            if not word.startswith("-") or looks_random(word, symbols=True):
                is_sure = name.lead.strip("-+ \t") == "env" and value.level > Suspicion.NONE
                yield (
                    value._replace(level=Suspicion.CERTAIN)
                    if is_sure
                    else _at_most(value, Suspicion.STRONG)
                )
    elif quoted := quoted_value(source, start):
        is_sure = name.text == "PASSWORD" or (starts_line and source.syntax is Syntax.CODE)
        yield _at_most(quoted, Suspicion.STRONG if is_sure else Suspicion.LIKELY)


def _takes_word(name: Name) -> bool:
    return name.text.startswith("--") or _DECLARATION.fullmatch(name.lead) is not None


_READERS: dict[str, Callable[[ScannedText, Name, int], Iterator[LiteralValue]]] = {
    "assignment": _assignment,
    "fallback": _fallback,
    "argument": _argument,
    "pair": _pair,
    "element": _element,
    "call": _call,
    "word": _word,
}


def _literal(source: ScannedText, name_start: int, start: int) -> Iterator[LiteralValue]:
    """The value at `start`, with quotes or without, or on the next line after YAML's `|`."""
    if source.syntax is not Syntax.CODE:
        if block := _BLOCK.match(source.lowered, start):
            line = source.text[block.end() : block.end() + 4096].partition("\n")[0].rstrip()
            yield LiteralValue(block.end(), block.end() + len(line), Suspicion.LIKELY)
            return
        if anchor := _ANCHOR.match(source.text, start):
            start = anchor.end()
    if value := quoted_value(source, start) or bare_value(source, name_start, start):
        yield value


def _is_operand(source: ScannedText, value: LiteralValue) -> bool:
    """Whether a literal is itself the value, and neither a key nor part of `"x" in password`."""
    return _COMPARED.match(source.lowered, value.end) is None


def _after(source: ScannedText, value: LiteralValue) -> int:
    """The position just past a literal's closing quote, which may be escaped."""
    return value.end + 1 + source.text.startswith("\\", value.end)


def _at_most(value: LiteralValue, level: Suspicion) -> LiteralValue:
    return value._replace(level=min(value.level, level))
