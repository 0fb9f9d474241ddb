"""The evidence of a fix: what it did and why. The fields' names are a stored format."""

from dataclasses import dataclass, field
from enum import StrEnum

from impanel.domain.calls import Usage
from impanel.domain.errors import ExitCode
from impanel.domain.findings import Finding, Ruling
from impanel.domain.review import GovernanceRecord, Review, Subject
from impanel.tools.checking import CheckResult


class Outcome(StrEnum):
    NOTHING_TO_FIX = "nothing_to_fix"
    NOT_FIXED = "not_fixed"
    BLOCKED = "blocked"  # by the jury
    UNREVIEWED = "unreviewed"  # the jury's review of the patch is incomplete
    PROPOSED = "proposed"
    WAITING = "waiting_for_approval"
    DECLINED = "declined"
    UNDELIVERED = "undelivered"  # allowed, but git or the forge has not accepted it yet
    BRANCH = "branch"
    PULL_REQUEST = "pull_request"


@dataclass(frozen=True, slots=True)
class ProofResult:
    """A run of a finding's test. `passed` is None if it says nothing, for the `reason` given."""

    passed: bool | None
    reason: str = ""
    output: str = ""  # redacted
    evaded: bool = False  # it passed, but would have without any edit to the code under test

    @property
    def was_not_run(self) -> bool:
        return self.passed is None and not self.evaded

    @property
    def summary(self) -> str:
        if self.passed is None:
            return f"shows nothing: {self.reason}"
        return "passes" if self.passed else "fails"


@dataclass(frozen=True, slots=True)
class Attempt:
    fixer: str
    checkpoint: str | None  # the tree to return to
    checks: tuple[CheckResult, ...] = ()
    failure: str | None = None
    unanswered: bool = False  # the model call failed, so a retry may succeed
    rolled_back: bool = False
    proof: ProofResult | None = None  # of its own test, or of an earlier step's that it broke
    ruling: Ruling | None = None  # on the finding with these edits, where nothing else could tell


@dataclass(frozen=True, slots=True)
class Step:
    id: str  # of the finding, in its review
    finding: Finding
    fixed: bool = False
    attempts: tuple[Attempt, ...] = ()  # none if its test passed after the earlier steps
    proof: ProofResult | None = None  # as the step left it; None if no test showed the finding
    test: str | None = None  # the path at which the patch holds that test


@dataclass(frozen=True, slots=True)
class Patch:
    tree: str  # the reviewed revision with the patch applied
    sha256: str  # of its exact bytes
    paths: tuple[str, ...]
    text: str  # redacted, as is all that is stored


@dataclass(frozen=True, slots=True)
class Destination:
    """Where a patch may go. It is decided with the patch, so a later approval cannot widen it."""

    branch: str
    needs_approval: bool
    auto_merge: bool
    parent: str | None  # the reviewed commit, or the one under uncommitted work
    current_branch: str | None
    repo: str | None = None  # as `--repo` names it


@dataclass(frozen=True, slots=True)
class Approval:
    granted: bool
    by: str
    how: str  # such as "prompt" or "--yes"
    at: str  # ISO 8601, UTC
    patch_sha256: str


@dataclass(frozen=True, slots=True)
class Evidence:
    run_id: str
    review_run_id: str
    subject: Subject  # of that review
    started_at: str
    outcome: Outcome
    steps: tuple[Step, ...] = ()
    required_checks: tuple[str, ...] = ()
    sandbox: str | None = None  # "none" for checks run unconfined; None if none could be run
    patch: Patch | None = None
    jury: Review | None = None  # of the patch
    destination: Destination | None = None
    approval: Approval | None = None
    commit: str | None = None
    pull_request: str | None = None  # its address
    auto_merge: bool = False
    cost: Usage = field(default_factory=Usage)
    governance: GovernanceRecord = field(default_factory=GovernanceRecord)
    notes: tuple[str, ...] = ()
    delivery_notes: tuple[str, ...] = ()  # of the latest try alone
    checks: tuple[CheckResult, ...] = ()  # on the whole patch
    failed_before: tuple[CheckResult, ...] = ()  # those that fail there, on the reviewed code
    lacks_tests: bool = False  # a proof that `--with-tests` asked for is not in the patch
    review_incomplete: bool = False

    @property
    def fixed(self) -> tuple[Step, ...]:
        return tuple(step for step in self.steps if step.fixed)

    @property
    def unchecked(self) -> bool:
        return self.sandbox is None and self.patch is not None

    @property
    def proved(self) -> tuple[Step, ...]:
        """The steps whose proofs pass on the patch."""
        return tuple(it for it in self.fixed if self.patch and it.proof and it.proof.passed)

    @property
    def unproved(self) -> tuple[Step, ...]:
        """The fixed steps whose proofs could not tell."""
        return tuple(it for it in self.fixed if it.proof and not it.proof.passed)

    @property
    def passed_checks(self) -> tuple[str, ...]:
        """The checks that the patch passes. Older records have them in the last fixed step."""
        last = [step.attempts[-1].checks for step in self.fixed if step.attempts and self.patch]
        checks = self.checks or (last[-1] if last else ())
        return tuple(check.name for check in checks if check.passed)

    @property
    def failing_checks(self) -> tuple[CheckResult, ...]:
        """The checks that the patch fails."""
        return tuple(check for check in self.checks if not check.passed)

    @property
    def failed_checks(self) -> tuple[str, ...]:
        """The checks that the patch fails, and those that kept a step from being fixed."""
        attempts = (attempt for step in self.steps if not step.fixed for attempt in step.attempts)
        checks = (*self.checks, *(check for attempt in attempts for check in attempt.checks))
        return tuple(dict.fromkeys(check.name for check in checks if not check.passed))

    @property
    def is_cleared(self) -> bool:
        """Whether there is a patch that the jury let through, and no person refused."""
        delivered = (Outcome.UNDELIVERED, Outcome.BRANCH, Outcome.PULL_REQUEST)
        return self.outcome in (Outcome.PROPOSED, Outcome.WAITING, *delivered)

    @property
    def was_cut_short(self) -> bool:
        """Whether a step that is not fixed met a failed call or a limit."""
        return any(it.unanswered for step in self.steps if not step.fixed for it in step.attempts)

    @property
    def is_final(self) -> bool:
        """Whether the run has ended. If not, the same command resumes it."""
        if self.outcome is Outcome.NOT_FIXED:
            return not self.was_cut_short
        return self.outcome not in (Outcome.UNREVIEWED, Outcome.WAITING, Outcome.UNDELIVERED)

    @property
    def exit_code(self) -> ExitCode:
        if not self.steps:
            return ExitCode.INCOMPLETE if self.review_incomplete else ExitCode.OK
        arrived = self.is_cleared and self.outcome is not Outcome.UNDELIVERED
        done = self.fixed == self.steps and not (self.failing_checks or self.lacks_tests)
        return ExitCode.OK if arrived and done else ExitCode.BLOCKED
