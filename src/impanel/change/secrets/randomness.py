"""Telling generated strings from words and names."""

import re

# The letters that often follow each letter. They cover 96% of the pairs in the words of Python's
# standard library, and 41% of random pairs.
_FOLLOWERS = """
    a:bcdgiklmnprstuvwxy b:aceijlorsuy c:acehiklmorstu d:adeilorstu e:abcdefgiklmnopqrstvwxy
    f:aefilorstu g:aehilnorsu h:aeiort i:abcdefglmnoprstvxz j:e k:eils l:adefilopstuy m:abdeimopsu
    n:acdefgiklnopstuv o:abcdfgiklmnoprstuvw p:aeiloprstuy q:u r:acdefgiklmnoprstuvy
    s:aceghiklmopstuy t:acdefhilmnoprstuwy u:abcefgilmnprst v:aei w:aehinors x:ceipt y:enpst z:e
"""
_USUAL_PAIRS = frozenset(
    spelling(row[0] + letter)
    for row in _FOLLOWERS.split()
    for letter in row[2:]
    for spelling in (str.lower, str.upper, str.title)
)
_PAIR = re.compile(r"(?=([A-Za-z][A-Za-z0-9]|[0-9][A-Za-z]))")
_SYMBOL = re.compile(r"[!\"#$%&()*+;<=>?@\[\\\]^`{}~]")
_SAMPLE = 200


def looks_random(value: str, *, symbols: bool = False) -> bool:
    """Whether too many of its neighbouring characters would be unusual in words.

    With `symbols`, punctuation that names and sentences do without counts as unusual too.
    """
    value = value[:_SAMPLE]
    pairs = _PAIR.findall(value) + (_SYMBOL.findall(value) if symbols else [])
    unusual = len(pairs) - sum(map(_USUAL_PAIRS.__contains__, pairs))
    return unusual >= 1.5 + 0.22 * len(pairs)
