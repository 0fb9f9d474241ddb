"""The labels that `--label` sets."""

import re
from collections.abc import Sequence

from impanel.domain.review import Classification

_EFFORT = "review effort: "
_SECURITY, _ATTENTION = "possible security issue", "needs human attention"
_OURS = re.compile(rf"{_EFFORT}\d/5|risk: (low|medium|high)|{_SECURITY}|{_ATTENTION}")


def labels_for(facts: Classification) -> list[str]:
    flags = {_SECURITY: facts.security_sensitive, _ATTENTION: facts.needs_human_attention}
    always = [f"{_EFFORT}{facts.review_effort}/5", f"risk: {facts.risk_level}"]
    return always + [label for label, applies in flags.items() if applies]


def is_ours(label: str) -> bool:
    return _OURS.fullmatch(label) is not None


def by_people(labels: Sequence[str]) -> list[str]:
    """The labels that people set. Our own "risk: low" must not come back as intent."""
    we_labelled = any(label.startswith(_EFFORT) for label in labels)
    return [label for label in labels if not (we_labelled and is_ours(label))]
