"""What the jury's words amount to: each finding's standing, the vote and the exit code."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from impanel.config import JuryConfig
from impanel.domain.errors import ExitCode
from impanel.domain.findings import Bucket, Case, Origin, Severity, Status
from impanel.domain.review import ReviewOutcome, Verdict

_STRICTEST_FIRST = (Verdict.REQUEST_CHANGES, Verdict.COMMENT, Verdict.APPROVE)


def judge(case: Case, config: JuryConfig, panel: Collection[str]) -> Case:
    """Settle a case's status, bucket and force. `panel` names the models that reviewed it all."""
    case = replace(case, status=_status(case, panel))
    case = replace(case, bucket=_bucket(case, config, panel))
    return replace(case, blocks=_blocks(case, config))


def _status(case: Case, panel: Collection[str]) -> Status:
    if case.ruling is None:
        sure = case.from_analyser and not case.representative.doubtful
        return Status.VERIFIED if sure else Status.UNVERIFIED
    models = {
        finding.reviewer for finding in case.findings if not (finding.rule or finding.heuristic)
    }
    found_by_all = len(models) >= 2 and set(panel) <= models
    if case.ruling.status is Status.UNSUPPORTED and found_by_all:
        return Status.NEEDS_HUMAN_DECISION
    return case.ruling.status


def _bucket(case: Case, config: JuryConfig, panel: Collection[str]) -> Bucket:
    # Votes reject only where nobody verifies: a lone finding is often the true one.
    voted_down = not config.verify and len(case.dissenters) > case.agreement
    if case.status is Status.UNSUPPORTED or voted_down:
        return Bucket.REJECTED
    if case.status is Status.NEEDS_HUMAN_DECISION or case.dissenters:
        return Bucket.DISPUTED
    if case.agreement < 2:
        return Bucket.SINGLE_REVIEWER
    return Bucket.CONSENSUS if set(panel) <= set(case.reviewers) else Bucket.MAJORITY


def at_stake(case: Case, config: JuryConfig, *, unheard: bool = False) -> bool:
    """Whether it would block if it were true. `unheard` leaves out an analyser's doubtful word."""
    old = all(finding.origin is Origin.PRE_EXISTING for finding in case.findings)
    if old and config.pre_existing == "ignore":
        return False
    failing = config.failing(case.representative.file)
    return any(
        finding.severity in failing and not (unheard and finding.doubtful)
        for finding in (case.representative, *case.findings)
        if finding.severity.rank >= case.severity.rank  # else the case was lowered
    )


def _blocks(case: Case, config: JuryConfig) -> bool:
    if not at_stake(case, config):
        return False
    if case.status is Status.UNSUPPORTED:
        return not config.ci.ignore_unverified
    if case.status is Status.UNVERIFIED:
        stands = not config.verify and case.bucket is not Bucket.REJECTED
        return stands and at_stake(case, config, unheard=True)
    # A doubtful guess that the verifier could not settle is no more certain than it was.
    return case.status is Status.VERIFIED or at_stake(case, config, unheard=True)


def demote_if_local(case: Case, local: Collection[str]) -> Case:
    """Lower to minor a graver finding that only local models stand behind."""
    if case.severity.rank >= Severity.MINOR.rank or not {*case.authors, *case.reviewers} <= {
        *local
    }:
        return case
    return replace(case, representative=replace(case.representative, severity=Severity.MINOR))


def own_verdict(juror: str, cases: Iterable[Case]) -> Verdict:
    """A juror votes by the worst finding that it stands behind."""
    held = {case.severity for case in cases if case.published and juror in case.reviewers}
    if held & {Severity.CRITICAL, Severity.MAJOR}:
        return Verdict.REQUEST_CHANGES
    return Verdict.COMMENT if held - {Severity.INFO} else Verdict.APPROVE


def tally(
    votes: Iterable[Verdict], strictest_first: Sequence[Verdict] = _STRICTEST_FIRST
) -> Verdict:
    """The commonest verdict; a tie goes to the stricter."""
    return max(strictest_first, key=Counter(votes).__getitem__)


def decide(
    proposed: Verdict, cases: Iterable[Case], shortfalls: Sequence[str], *, ci: bool
) -> ReviewOutcome:
    """The gate. `shortfalls` say why the review is incomplete."""
    blocking = tuple(
        f"{case.id} blocks: {case.severity} at {case.representative.place}"
        for case in cases
        if case.blocks
    )
    reasons = (*blocking, *shortfalls)
    if blocking and (shortfalls or proposed is Verdict.APPROVE):
        proposed = Verdict.REQUEST_CHANGES
    if blocking and ci:
        return ReviewOutcome(proposed, not shortfalls, ExitCode.BLOCKED, reasons, blocking)
    if shortfalls:
        return ReviewOutcome(Verdict.NO_QUORUM, False, ExitCode.INCOMPLETE, reasons, blocking)
    return ReviewOutcome(proposed, True, ExitCode.OK, reasons, blocking)
