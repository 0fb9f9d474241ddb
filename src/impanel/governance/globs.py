"""The one meaning of a path glob: that of a line in .gitignore, with `{a,b}` as in a shell."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from impanel.domain.errors import ConfigError

_MAX_ALTERNATIVES = 1000
_ESCAPED = r"\\[][{}()!#,;|^$?'\"\\ ]"
_LITERAL = re.compile(rf"{_ESCAPED}|\[(?!\[?:)[!^]?.[^]/]*\]")
_ALTERNATIVES = re.compile(r"\{[^{}]*,[^{}]*\}|(?<=\.)\{\w+\}")
_ROUTE = re.compile(r"(?:^!?|/)\[\w+\]")
# Syntax of other tools, which a .gitignore would take for part of a file's name.
_MISTAKES = {
    r"\\|^!?[A-Za-z]:/": "write it relative to the repository, with / between folders",
    r"[@+?!]\([^/]*\)|\||^!?\^|\$$|\(\?|\.[*+]\)|(?:^|/)\.\+": (
        "regular expressions and extglobs are not supported; write alternatives as {a,b}"
    ),
    r"\{\w+\.\.\w+\}": "write a range as [0-9] or {1,2,3}",
    r"\[:\w+:\]": "write a class of characters as [a-z]",
    r"\{[^}]*$|\[": "a bracket is not closed",
    r"[,;\n\0]|(?:\*\.\w+|/\*\*|/)\s": "give each glob as an item of its own",
    r"^(['\"]).*\1$": "leave out the inner quotes",
    r"^!?(?:~/|/(?:home|Users)/[^/*]+/.)|(?:^!?|/)\.\.(?:/|$)|/\.(?:/|$)|//": (
        "write it relative to the repository's root"
    ),
    r"^!?\.?/?$": "it names no file; ** names all",
}


class GlobError(ConfigError, ValueError):
    """A glob that is malformed, or cannot match what it seems to name."""


def matches(globs: Iterable[str], path: str) -> bool:
    """Whether `path`, relative to the repository's root, is named by the globs.

    A later `!glob` takes back an earlier match. A malformed glob raises `ValueError`.
    """
    patterns = (globs,) if isinstance(globs, str) else tuple(globs)
    # The globs become regular expressions, for which a line break is no ordinary character.
    return bool(patterns) and _matcher(patterns)(path.replace("\n", "\0"))


def check_globs(globs: Iterable[str]) -> None:
    """Raise `GlobError` unless each glob is sound, and the list can match something."""
    patterns = tuple(globs)
    lines = [line for glob in patterns for line in _lines(glob)]
    if lines and all(line.startswith("!") for line in lines):
        raise _error(patterns[0], "! only takes back an earlier match; put ** before it")
    if any("[" in line for line in lines):  # only these can still fail, and pathspec loads slowly
        _matcher(patterns)


@lru_cache(maxsize=256)
def _matcher(globs: tuple[str, ...]) -> Callable[[str], bool]:
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for glob in globs:
        lines = _lines(glob)
        try:
            own = GitIgnoreSpec.from_lines(lines, backend="simple").patterns
        except (ValueError, re.error) as error:
            raise _error(glob, str(error)) from None
        if any(pattern.include is None for pattern in own):
            raise _error(glob, "git would ignore it as malformed")
        patterns += own
    return GitIgnoreSpec(patterns, backend="simple").match_file


def _lines(glob: str) -> list[str]:
    """The lines of a .gitignore that mean the same."""
    lines: list[str] = []
    for each in _expanded(glob.strip()) if glob.strip() else ():
        for mistake, advice in _MISTAKES.items():
            if re.search(mistake, _masked(each)):
                raise _error(glob, advice)
        if "[..." not in each:
            lines.append(_as_line(each))
        if "[..." in each or _ROUTE.search(each):  # `[id]` may be a folder's own name
            lines.append(_as_line(re.sub(r"(?<!\\)[][]", r"\\\g<0>", each)))
        if len(lines) > _MAX_ALTERNATIVES:
            raise _error(glob, f"it has more than {_MAX_ALTERNATIVES} alternatives")
    return lines


def _expanded(glob: str) -> Iterator[str]:
    """One glob for each choice in its braces. `{{name}}` offers none, and stays as it is."""
    waiting = [glob]
    while waiting:
        glob = waiting.pop()
        masked = _masked(glob)
        if (group := _ALTERNATIVES.search(masked)) is None:
            yield glob
            continue
        start, end = group.span()
        for choice in re.compile(r"[{,]([^,}]*)").finditer(masked, start, end):
            waiting.append(glob[:start] + glob[slice(*choice.span(1))].strip() + glob[end:])


def _masked(glob: str) -> str:
    """The glob with its escapes and character classes blanked out, at the same length."""
    return _LITERAL.sub(lambda found: "_" * len(found[0]), glob)


def _as_line(glob: str) -> str:
    """A glob as a line of .gitignore: `./src` becomes `/src`, and a leading `#` is escaped."""
    if glob.startswith(("./", "!./")):
        return glob.replace("./", "/", 1)
    return f"\\{glob}" if glob.startswith("#") else glob


def _error(glob: str, advice: str) -> GlobError:
    return GlobError(f"{glob!r} is not a valid glob: {advice}")
