"""Whether JSON, TOML and YAML can be read, allowing for their dialects.

Each reader raises `TooComplex` for a text that would take too much time or memory.
"""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from impanel.domain.json_comments import without_comments
from impanel.syntax import TooComplex, check_size

DIALECT = "It may be a dialect, or syntax newer than the parser."


class Fault(NamedTuple):
    line: int
    message: str
    dialect: bool = False  # the file's own reader probably accepts it
    doubt: str = ""  # why the fault may be none, as a sentence


_WITH_COMMENTS = re.compile(
    r"\.jsonc$|(?:^|/)\.(?:vscode|devcontainer|zed)/|(?:^|/)(?:\.?devcontainer|[tj]sconfig"
    r"|\.\w+rc|deno|biome|turbo|typedoc|tslint|api-extractor|appsettings|launchSettings|rush|nx"
    r"|cspell|pyrightconfig|renovate|language-configuration|wrangler)[\w.-]*\.json$"
)
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_VALUE = re.compile(r"[^ \t\n\r]")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*+[\]}}])")
# TOML 1.1 allows more in inline tables, new escapes, and times without seconds.
_NEWER_TOML = re.compile(r"\{[^{}]*$|,\s*\}|\\[ex]|\d\d:\d\d(?!:)")
# `#` comments, MongoDB's types, and the prefixes that guard against script inclusion.
_LOOSER_JSON = re.compile(r"#|(?:ObjectId|ISODate|Number\w+|BinData|UUID)\(|\)\]\}'|while ?\(1\);")
# What YAML 1.2 allows and libyaml does not: more letters in an anchor, surrogate pairs, a colon
# beside a value in brackets, and a tab as a separator.
_NEWER_YAML = re.compile(
    r"(?:^|[\s,\[])[&*][\w-]++[^\s,\]}]|\\u[dD][89abAB]|:[,\]}]|[\[,] *:|^\s*+-\s*\t"
    r"|^ *\t\s*+(?:#|$)"
)
_OLD_LINE_END = re.compile("[\x85\u2028\u2029]")  # only YAML 1.1 ends a line at these
_DEEPEST = 200
_TOO_DEEP = "it is nested too deeply"
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+(?:[\w-]++|{_STRING}|'[^'\n]*+')[ \t]*+){{{_DEEPEST}}}")


def json_fault(path: str, text: str) -> Fault | None:
    fault = _strict_json_fault(text)
    if fault is None:
        return None
    plain = without_comments(text, allow_unclosed=True)
    lenient = _strict_json_fault(_LAST_COMMA.sub(lambda found: found[1] or "", plain))
    if lenient or _WITH_COMMENTS.search(path):
        return lenient
    return fault._replace(dialect=plain != text)  # comments suggest a reader that allows them


def _strict_json_fault(text: str) -> Fault | None:
    """The first JSON error. Several values are allowed, on separate lines, as in JSON Lines."""
    decoder, end = json.JSONDecoder(parse_int=str), 0
    try:
        while start := _VALUE.search(text, end):
            if end and "\n" not in text[end : start.start()]:
                raise json.JSONDecodeError("Extra data", text, start.start())
            end = decoder.raw_decode(text, start.start())[1]
    except json.JSONDecodeError as error:
        # Azure's templates break lines within strings.
        looser = _LOOSER_JSON.match(text, error.pos) or "deploymentTemplate.json" in text[:500]
        return Fault(error.lineno, error.msg, dialect=bool(looser))
    except RecursionError:
        raise TooComplex(_TOO_DEEP) from None
    return None


def toml_fault(path: str, text: str) -> Fault | None:
    import tomllib

    check_size(text.encode(errors="replace"))
    if _LONG_KEY.search(text):  # the parser takes quadratic time and memory in a key's parts
        raise TooComplex(_TOO_DEEP)
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        message, _, place = str(error).rpartition(" (at ")
        lines = text.removesuffix("\n").split("\n")
        number = int(place.split()[1].rstrip(",")) if place.startswith("line") else len(lines)
        newer = _NEWER_TOML.search("".join(lines[number - 1 : number]))
        return Fault(number, message, dialect=bool(newer))
    except RecursionError:
        raise TooComplex(_TOO_DEEP) from None
    except ValueError:
        raise TooComplex("it holds a number that is too long to read") from None
    return None


def yaml_fault(path: str, text: str) -> Fault | None:
    """The first YAML error. It only parses: tags are not resolved, nor aliases expanded."""
    import yaml

    check_size(text.encode(errors="replace"))
    depth = 0
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST:  # the parser takes quadratic time in the depth
                raise TooComplex(_TOO_DEEP)
    except yaml.MarkedYAMLError as error:
        number = error.problem_mark.line + 1 if error.problem_mark else 1
        near = text.split("\n")[max(number - 3, 0) : number]
        newer = any(map(_NEWER_YAML.search, near[-1:])) or "..." in near
        return Fault(number, str(error.problem), dialect=newer or bool(_OLD_LINE_END.search(text)))
    except yaml.YAMLError:
        return Fault(1, "it holds a character that YAML does not allow", dialect=True)
    return None


READERS: dict[str, tuple[str, Callable[[str, str], Fault | None]]] = {
    "json": ("JSON", json_fault),
    "jsonc": ("JSON", json_fault),
    "toml": ("TOML", toml_fault),
    "yaml": ("YAML", yaml_fault),
    "yml": ("YAML", yaml_fault),
}
