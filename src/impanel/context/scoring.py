"""How likely a passage is to need an edit that the change forgot.

Each sign adds its weight, times its strength, to the log-odds. The weights were set by judgement,
then moved towards a logistic fit on real commits. Those marked * serve reviews in ways that
`benchmarks/forgotten_edit.py` cannot see.
"""

import math
from collections.abc import Mapping

from impanel.change.kinds import is_test
from impanel.context.clues import Clues
from impanel.context.paths import folder_of, is_aside, module_of, tongue_of

Signs = Mapping[str, float]

BASE = -8.3
WEIGHTS = {
    # Where the passage stands, and what it is
    "same folder": 0.6,
    "other language": -3.0,
    "aside": -1.6,
    "test": -2.5,
    "its tests changed": 1.0,
    "named by the change": 0.7,
    "imported by the change": 0.3,
    "imports the change": 0.5,
    "changed file": -1.0,  # *
    "comment": -2.0,
    "imports": -0.9,
    "size": -0.3,
    "file size": -0.25,
    "shares nearby names": 0.8,
    "shares prose": 0.9,
    # What strategies see, from the plainest reason for a reader to the vaguest
    "uses vanished": 2.0,  # *
    "mentions vanished": 0.8,
    "uses redeclared": 1.2,
    "same line": 1.1,
    "called": 0.7,  # *
    "signature": 3.0,  # *
    "uses rewritten": 0.9,
    "overrides": 1.1,
    "names file": 3.0,
    "uses superseded": 2.0,
    "declares": 0.7,
    "in tested function": 1.2,
    "in used function": 0.3,
    "in tested class": 1.1,
    "in used class": 0.3,
    "habit": 6.0,  # *
    "removed phrase": 1.9,
    "like removed": 0.9,
    "mentions": 1.7,
    "like added": 0.6,
    "written together": 1.5,
    "changes together": 2.4,
    "written lately": 0.8,
    "edited lately": 0.6,
}


def log_odds(signs: Signs) -> float:
    return math.fsum(WEIGHTS[sign] * strength for sign, strength in signs.items())


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(-BASE - odds))


def place_signs(path: str, clues: Clues) -> dict[str, float]:
    return {
        "same folder": folder_of(path) in clues.folders,
        "other language": tongue_of(path) not in clues.tongues,
        "aside": is_aside(path) and folder_of(path) not in clues.folders,
        "test": is_test(path),
        "named by the change": module_of(path) in clues.changed,
        "its tests changed": not is_test(path) and module_of(path) in clues.tested_modules,
    }


def place_odds(path: str, clues: Clues) -> float:
    return log_odds(place_signs(path, clues))
