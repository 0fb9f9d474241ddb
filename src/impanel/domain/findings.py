"""What jurors claim, and what the jury makes of it."""

from dataclasses import dataclass
from enum import StrEnum


class Severity(StrEnum):
    CRITICAL = "critical"
    MAJOR = "major"
    MINOR = "minor"
    NIT = "nit"
    INFO = "info"

    @property
    def rank(self) -> int:
        """0 is the worst, so that sorting puts it first."""
        return list(Severity).index(self)

    @classmethod
    def named(cls, word: str) -> "Severity | None":
        return _SEVERITY_WORDS.get(word.strip().lower())

    @classmethod
    def read(cls, word: str) -> "Severity":
        """A reviewer's own word. An unknown one is major: a misreading must not open the gate."""
        return cls.named(word) or cls.MAJOR


_SEVERITY_WORDS = {severity.value: severity for severity in Severity} | {
    "blocker": Severity.CRITICAL,
    "high": Severity.MAJOR,
    "error": Severity.MAJOR,
    "medium": Severity.MINOR,
    "warning": Severity.MINOR,
    "low": Severity.NIT,
}


class Origin(StrEnum):
    INTRODUCED = "introduced"
    PRE_EXISTING = "pre_existing"


@dataclass(frozen=True, slots=True)
class Finding:
    """One reviewer's claim. `line` and `end_line` count in the file after the change."""

    severity: Severity
    file: str
    claim: str
    line: int | None = None
    end_line: int | None = None
    old_line: int | None = None  # set when the quote is of a removed line
    quote: str = ""
    evidence: str = ""
    suggested_fix: str = ""
    confidence: str = "medium"
    origin: Origin = Origin.INTRODUCED
    reviewer: str = ""
    rule: str = ""  # an analyser's name for the check; empty for a model's finding
    heuristic: bool = False  # an analyser inferred it, so a verifier may overrule it

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Discarded:
    finding: Finding
    reason: str


class Stance(StrEnum):
    AGREE = "agree"
    DISAGREE = "disagree"
    UNSURE = "unsure"


@dataclass(frozen=True, slots=True)
class Vote:
    case_id: str
    juror: str
    stance: Stance
    reason: str = ""
    duplicate_of: str | None = None


class Status(StrEnum):
    VERIFIED = "verified"
    UNSUPPORTED = "unsupported"
    NEEDS_HUMAN_DECISION = "needs_human_decision"
    UNVERIFIED = "unverified"  # nobody ruled on it


@dataclass(frozen=True, slots=True)
class Ruling:
    case_id: str
    verifier: str
    status: Status
    reasoning: str = ""


class Bucket(StrEnum):
    CONSENSUS = "consensus"
    MAJORITY = "majority"
    SINGLE_REVIEWER = "single_reviewer"
    DISPUTED = "disputed"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Excerpt:
    """Consecutive, redacted lines of a file, the first of them numbered `start_line`."""

    start_line: int
    lines: tuple[str, ...]
    line_end: str = "\n"  # the file's own, which a patch must match
    unterminated: bool = False  # the last of `lines` ends the file, with no line end


@dataclass(frozen=True, slots=True)
class Replacement:
    """A suggested fix that is known to be code: `text` takes the place of these whole lines."""

    start_line: int
    end_line: int
    text: str


@dataclass(frozen=True, slots=True)
class Case:
    """One defect before the jury: every finding that names it, and what was decided."""

    id: str  # F1, F2…
    representative: Finding
    findings: tuple[Finding, ...]
    votes: tuple[Vote, ...] = ()  # each juror's latest
    ruling: Ruling | None = None
    status: Status = Status.UNVERIFIED
    bucket: Bucket = Bucket.SINGLE_REVIEWER
    blocks: bool = False
    excerpt: Excerpt | None = None
    replacement: Replacement | None = None
    fingerprint: str = ""  # survives moved lines and new wording

    @property
    def severity(self) -> Severity:
        return self.representative.severity

    @property
    def authors(self) -> tuple[str, ...]:
        """The jurors who raised it on their own."""
        return tuple(dict.fromkeys(finding.reviewer for finding in self.findings))

    @property
    def reviewers(self) -> tuple[str, ...]:
        """The jurors who stand behind it after the debate."""
        agreeing = (vote.juror for vote in self.votes if vote.stance is Stance.AGREE)
        standing = dict.fromkeys((*self.authors, *agreeing))
        return tuple(juror for juror in standing if juror not in self.dissenters)

    @property
    def dissenters(self) -> tuple[str, ...]:
        return tuple(vote.juror for vote in self.votes if vote.stance is Stance.DISAGREE)

    @property
    def agreement(self) -> int:
        return len(self.reviewers)

    @property
    def from_analyser(self) -> bool:
        return bool(self.representative.rule)

    @property
    def published(self) -> bool:
        """Whether reports show it as a finding. Whatever blocks is shown."""
        return self.blocks or self.bucket is not Bucket.REJECTED
