"""How likely a passage is to need an edit that the change forgot.

Each feature adds its weight, times its strength, to the log-odds. The weights were set by
judgement, then moved towards a logistic fit on real commits. Those marked * serve reviews in ways
that `benchmarks/forgotten_edit.py` cannot see.
"""

import math
from collections.abc import Mapping

from impanel.change.kinds import is_test
from impanel.context.facts import ChangeFacts
from impanel.context.paths import folder_of, is_example_or_manual, language_family, module_of

Features = Mapping[str, float]

BASE = -8.3
WEIGHTS = {
    # Where the passage is, and what it is
    "same folder": 0.6,
    "other language": -3.0,
    "example or manual": -1.6,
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
    "usually changes too": 6.0,  # *
    "removed phrase": 1.9,
    "like removed": 0.9,
    "mentions": 1.7,
    "like added": 0.6,
    "written together": 1.5,
    "changes together": 2.4,
    "written lately": 0.8,
    "edited lately": 0.6,
}


def log_odds(features: Features) -> float:
    return math.fsum(WEIGHTS[feature] * strength for feature, strength in features.items())


def probability(odds: float) -> float:
    return 1 / (1 + math.exp(-BASE - odds))


def path_features(path: str, facts: ChangeFacts) -> dict[str, float]:
    return {
        "same folder": folder_of(path) in facts.folders,
        "other language": language_family(path) not in facts.families,
        "example or manual": is_example_or_manual(path) and folder_of(path) not in facts.folders,
        "test": is_test(path),
        "named by the change": module_of(path) in facts.changed,
        "its tests changed": not is_test(path) and module_of(path) in facts.tested_modules,
    }
