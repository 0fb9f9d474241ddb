"""A test that impanel ran before and after a change, and what the runs showed."""

from dataclasses import dataclass
from enum import StrEnum


class ProofOutcome(StrEnum):
    """From the strongest evidence for a finding to none."""

    PROVED = "proved"  # it passes on the base, and fails on the change twice
    FAILS_ON_BOTH = "fails_on_both"
    FLAKY = "flaky"  # the two runs on the change disagree
    NOT_REPRODUCED = "not_reproduced"  # it passes on the change
    NOT_RUN = "not_run"

    @property
    def rank(self) -> int:
        return list(ProofOutcome).index(self)


@dataclass(frozen=True, slots=True)
class ProofRun:
    exit_code: int
    output: str = ""  # bounded and redacted


@dataclass(frozen=True, slots=True)
class Proof:
    """The outcome comes from the runs alone. Where nothing can run, there is no test either."""

    outcome: ProofOutcome
    path: str = ""
    content: str = ""
    command: str = ""  # for a shell in the repository's root
    base: ProofRun | None = None
    head: ProofRun | None = None  # the first run on the change
    reason: str = ""  # why it was not run
    in_new_code: bool = False  # the finding is about code that the base lacks

    @property
    def fails_in_new_code(self) -> bool:
        """Whether it fails on both sides, as any test of code that the base lacks must."""
        return self.outcome is ProofOutcome.FAILS_ON_BOTH and self.in_new_code


def is_plain_path(path: str) -> bool:
    """Whether a test may have this path: none of its names is hidden, or reads as an option."""
    names_are_plain = all(name and name[0] not in ".-~" for name in path.split("/"))
    return names_are_plain and path.isprintable() and "\\" not in path
