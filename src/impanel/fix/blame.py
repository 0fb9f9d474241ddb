"""Whose fault it is that a check fails after an attempt: the edits', or something's before them."""

import re
from collections import Counter
from collections.abc import Callable
from enum import Enum, auto

from impanel.proofs.output import failing_lines, plain
from impanel.tools.checking import CheckResult

_VARYING = re.compile(r"\b0x[0-9a-f]+|\b[0-9a-f]{8,}\b|/tmp\S*|\d+(?:\.\d+)?")


class Blame(Enum):
    EDITS = auto()
    ELSEWHERE = auto()  # another attempt would not help
    UNCLEAR = auto()  # the edits are kept only if the finding is shown to be mended


def blame(
    now: CheckResult,
    before: CheckResult,
    on_base: Callable[[], CheckResult | None],
    *,
    other_findings: bool,
) -> Blame:
    """Compare a failure with the check's result `before` the step, and before the change.

    `other_findings` says whether any is still open, and so may be what the check fails on.
    """
    if before.passed:
        return Blame.EDITS
    if not now.output and now.ending == before.ending == "exit 1":
        return Blame.UNCLEAR  # as from `test` or `grep -q`, whose failures all look alike
    as_before = _adds_nothing(now, before)
    if other_findings:
        return Blame.ELSEWHERE if as_before else Blame.UNCLEAR
    as_on_base = _adds_nothing(now, on_base())
    if as_before and as_on_base:
        return Blame.ELSEWHERE
    return Blame.UNCLEAR if as_before or as_on_base else Blame.EDITS


def _adds_nothing(now: CheckResult, earlier: CheckResult | None) -> bool:
    """Whether the check failed earlier too, with every fault that it shows now."""
    return earlier is not None and now.ending == earlier.ending and _faults(now) <= _faults(earlier)


def _faults(check: CheckResult) -> Counter[str]:
    output = plain(check.output)
    lines = failing_lines(output) or output.splitlines()
    return Counter(" ".join(_VARYING.sub("0", line).split()) for line in lines)
