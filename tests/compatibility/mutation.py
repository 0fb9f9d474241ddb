"""Changing one key of a sample, as damage or another version would."""

import base64
import json
import re
import zlib
from functools import cache

from hypothesis import strategies as st

DROP, RENAME = "<drop>", "<rename>"
VALUES = (None, False, 0, "", "no", [], {})
# Their keys are data, or are only shown.
FREE_FORM = {"intent", "policy", "safety_profile", "sources", "arguments"}
_PACKED = re.compile(r" v1=(\S+) -->")


def places(value, at=()):
    """The way to each key, with its value."""
    for key, part in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(key, str):
            yield (*at, key), part
        if isinstance(part, dict | list) and key not in FREE_FORM:
            yield from places(part, (*at, key))


def changes(document):
    """Each way to drop, rename or retype one key."""
    return [
        (place, change)
        for place, value in places(document)
        for change in (DROP, RENAME, *(it for it in VALUES if type(it) is not type(value)))
    ]


def mutants(document):
    """A strategy for the place, the change and the changed document."""
    return _mutants(json.dumps(document))


@cache
def _mutants(text):
    document = json.loads(text)
    return st.sampled_from(changes(document)).map(lambda it: (*it, mutated(document, *it)))


def mutated(document, place, change):
    if isinstance(place, str):
        place = [int(step) if step.isdigit() else step for step in place.split(".")]
    holder = document = json.loads(json.dumps(document))
    for step in place[:-1]:
        holder = holder[step]
    value = holder.pop(place[-1], None)
    if change == RENAME:
        holder[f"{place[-1]}_renamed"] = value
    elif change != DROP:
        holder[place[-1]] = change
    return document


def unpacked(body):
    return json.loads(zlib.decompress(base64.b64decode(_PACKED.search(body)[1])))


def repacked(body, document, cut=None):
    packed = base64.b64encode(zlib.compress(json.dumps(document).encode())[:cut]).decode()
    return _PACKED.sub(f" v1={packed} -->", body, count=1)


def edited(place, change):
    """A function that changes one key in a comment's marker."""
    return lambda body: repacked(body, mutated(unpacked(body), place, change))
