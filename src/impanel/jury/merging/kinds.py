"""The well-known kinds of defect, and the words by which reviewers name them.

A cause and its symptom may share no word ("off by one", "IndexError"), but they share a kind.
"""

import re
import tomllib
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

# One line can hold several defects of these kinds, one for each value.
OF_ONE_VALUE = frozenset({"null", "missing-key", "undefined-name", "unused"})

_KEY_LETTERS = 3


class Kinds(NamedTuple):
    named: frozenset[str]
    hinted: frozenset[str]


class _Phrase(NamedTuple):
    kind: str
    role: str
    pattern: str


def kinds_in(text: str) -> Kinds:
    spelt_out = re.sub(r"n['\u2019]t\b", " not", text.lower())
    words = re.findall(r"\w+", re.sub(r"hard[- ]coded", "hardcoded", spelt_out))
    line = f" {' '.join(words)} "
    tried = (each for key in {w[:_KEY_LETTERS] for w in words} for each in _phrases().get(key, ()))
    found = [phrase for phrase in tried if _matches(phrase.pattern, line)]
    return Kinds(*(frozenset(p.kind for p in found if p.role == role) for role in Kinds._fields))


def _matches(phrase: str, line: str) -> bool:
    # Most phrases fail on their plain parts, and so are never compiled.
    if not all(part in line for part in phrase.replace(" .. ", "*").split("*")):
        return False
    return bool(re.search(phrase.replace("*", r"\w*").replace(" .. ", r"(?: \w+){0,4} "), line))


@cache
def _phrases() -> dict[str, list[_Phrase]]:
    """The phrases of kinds.toml, indexed by their first letters."""
    table = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    index = defaultdict(list)
    for kind, roles in table.items():
        for role, listed in roles.items():
            for words in map(str.split, listed.split(",")):
                index[words[0][:_KEY_LETTERS]].append(_Phrase(kind, role, f" {' '.join(words)} "))
    return dict(index)
