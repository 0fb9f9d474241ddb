"""Review values for tests. Each builder takes the fields to change as keywords."""

from dataclasses import replace
from decimal import Decimal

from impanel.domain.calls import CallRecord, Usage
from impanel.domain.diff import Coverage, CoverageStatus, FileChange, Hunk
from impanel.domain.errors import ExitCode
from impanel.domain.findings import (
    Bucket,
    Case,
    Discarded,
    Excerpt,
    Finding,
    Replacement,
    Ruling,
    Severity,
    Stance,
    Status,
    Vote,
)
from impanel.domain.phases import Phase
from impanel.domain.review import (
    Ballot,
    Conduct,
    ContextUse,
    GovernanceRecord,
    Review,
    ReviewOutcome,
    Seat,
    SeatKind,
    Statement,
    Subject,
    ToolDecision,
    Verdict,
)

PATH = "shop/orders.py"
SOURCE = '''\
def find_order(db, order_id):
    """Look up one order."""
    query = f"SELECT * FROM orders WHERE id = {order_id}"
    row = db.execute(query).fetchone()
    return Order(*row)


def last_page(items, size):
    pages = len(items) // size
    return items[pages * size :]
'''
LINES = tuple(SOURCE.splitlines())
SEATS = (
    Seat("claude", "anthropic-api", "model-a"),
    Seat("gpt", "openai-api", "model-b"),
    Seat("gemini", "google-api", "model-c"),
)
ANALYSER = Seat("ruff", "analyser", kind=SeatKind.ANALYSER)


def finding(**fields):
    made = Finding(
        Severity.CRITICAL,
        PATH,
        "The order id goes into the SQL text unescaped",
        line=3,
        quote=LINES[2].strip(),
        evidence="With `order_id` set to `1 OR 1=1`, the query returns another customer's order.",
        suggested_fix="Pass the id as a parameter.",
        reviewer="claude",
    )
    return replace(made, **fields)


def case(representative=None, **fields):
    """A verified, blocking case that one juror raised."""
    found, id = representative or finding(), fields.get("id", "F1")
    made = Case(
        id,
        found,
        (found,),
        ruling=Ruling(id, "gemini", Status.VERIFIED, "The value comes straight from the URL."),
        status=Status.VERIFIED,
        blocks=True,
        excerpt=Excerpt(1, LINES),
        fingerprint=id.encode().hex().ljust(16, "0"),
    )
    return replace(made, **fields)


def review(*cases, **fields):
    """A complete review of one file by three models, whose verdict follows from the cases."""
    blocked = any(case.blocks for case in cases)
    verdict = Verdict.REQUEST_CHANGES if blocked else Verdict.COMMENT if cases else Verdict.APPROVE
    made = Review(
        "run-1",
        Subject("commit 1a2b3c4", "Add order lookup", base_commit="a" * 40, head_commit="b" * 40),
        ReviewOutcome(verdict, True, ExitCode.BLOCKED if blocked else ExitCode.OK),
        ballots=tuple(Ballot(seat, verdict) for seat in SEATS),
        cases=cases,
        coverage=(Coverage(PATH, CoverageStatus.REVIEWED),),
        files=(FileChange(PATH, hunks=(Hunk(1, 1, "".join(f"+{line}\n" for line in LINES)),)),),
        conduct=Conduct("c" * 64, chair="claude", rounds=2, ci=True, shards=1, seconds=14.2),
    )
    return replace(made, **fields)


def empty_review():
    outcome = ReviewOutcome(Verdict.NOTHING_TO_REVIEW, True, ExitCode.OK)
    lock = Coverage("uv.lock", CoverageStatus.EXCLUDED, "lock file")
    return review(outcome=outcome, ballots=(), coverage=(lock,), files=(), conduct=Conduct())


def incomplete_review():
    reasons = ("1 of 3 jurors reviewed the change, which is no quorum.",)
    return review(
        outcome=ReviewOutcome(Verdict.NO_QUORUM, False, ExitCode.INCOMPLETE, reasons),
        ballots=(
            Ballot(SEATS[0], Verdict.APPROVE),
            Ballot(SEATS[1], None, "OPENAI_API_KEY is not set"),
            Ballot(SEATS[2], None, "no answer within 120 s"),
        ),
        coverage=(Coverage(PATH, CoverageStatus.UNREVIEWED, "no quorum"),),
    )


def full_review():
    """One of everything that a report can show."""
    injection, twin = finding(), finding(reviewer="gpt", claim="SQL injection by order_id")
    page = finding(
        severity=Severity.MAJOR,
        line=9,
        end_line=10,
        quote=LINES[8],
        claim="The last page is empty when the items fill their pages exactly",
        evidence="Ten items in pages of five give `items[10:]`.",
        suggested_fix="Count from `len(items) - 1`.",
        reviewer="gpt",
    )
    wrong = finding(severity=Severity.MINOR, line=4, claim="The cursor leaks", reviewer="gemini")
    votes = (
        Vote("F1", "gemini", Stance.AGREE, "Nothing checks the id."),
        Vote("F2", "gemini", Stance.DISAGREE, "Callers may want an empty page."),
        Vote("F3", "claude", Stance.DISAGREE, "It is collected at once."),
    )
    doubt = Ruling("F2", "claude", Status.NEEDS_HUMAN_DECISION, "No caller shows which is meant.")
    cases = (
        case(
            findings=(injection, twin),
            votes=votes[:1],
            bucket=Bucket.CONSENSUS,
            replacement=Replacement(
                3,
                4,
                '    row = db.execute("SELECT * FROM orders WHERE id = ?", [order_id]).fetchone()',
            ),
        ),
        case(
            page,
            id="F2",
            votes=votes[1:2],
            ruling=doubt,
            status=doubt.status,
            bucket=Bucket.DISPUTED,
        ),
        case(
            wrong,
            id="F3",
            votes=votes[2:],
            ruling=None,
            status=Status.UNVERIFIED,
            bucket=Bucket.REJECTED,
            blocks=False,
        ),
    )
    summary = "The new lookup is open to SQL injection, and the paging needs a decision."
    made = review(*cases)
    return replace(
        made,
        summary=summary,
        ballots=(
            *made.ballots[:2],
            Ballot(SEATS[2], Verdict.COMMENT),
            Ballot(ANALYSER, Verdict.COMMENT),
        ),
        coverage=(*made.coverage, Coverage("uv.lock", CoverageStatus.EXCLUDED, "lock file")),
        discarded=(Discarded(finding(file="ghost.py", claim="Ghosts walk"), "no such file"),),
        context=(ContextUse("shop/views.py", 10, 24, "callers", "calls find_order"),),
        transcript=(
            Statement("claude", Phase.REVIEW, findings=(injection,)),
            Statement("gpt", Phase.REVIEW, findings=(twin, page)),
            Statement("gemini", Phase.REVIEW, findings=(wrong,)),
            Statement("gemini", Phase.DEBATE, 2, votes=votes[:2]),
            Statement("claude", Phase.DEBATE, 2, votes=votes[2:]),
            Statement("gemini", Phase.VERIFY, rulings=(cases[0].ruling,)),
            Statement("claude", Phase.VERIFY, rulings=(doubt,)),
            Statement("claude", Phase.VERDICT, summary=summary),
        ),
        calls=(
            call("claude", Phase.REVIEW, 0.2, 5.1),
            CallRecord("gpt", Phase.REVIEW, 0.2, 1.0, error="HTTP 503"),
            call("gpt", Phase.REVIEW, 1.9, 4.4),
            call("gemini", Phase.REVIEW, 0.2, 3.0),
            call("gemini", Phase.DEBATE, 6.4, 2.0),
            call("claude", Phase.DEBATE, 6.4, 2.6),
            call("gemini", Phase.VERIFY, 9.1, 2.2),
            call("claude", Phase.VERIFY, 9.1, 2.9),
            call("claude", Phase.VERDICT, 12.1, 2.0),
        ),
        governance=GovernanceRecord(
            {"status": "mapped", "risk": "high", "domains": ["security"]},
            {"autonomy": "propose_only", "write_scope": "none", "human_approval_required": True},
            {"require_sandbox": True, "require_checkpoints": True},
            {
                "intent": "issue 7",
                "policy": ".github/intent-policy.json",
                "safety_profile": "project",
            },
            (
                ToolDecision("gpt", "read_file", "allow", "role"),
                ToolDecision("gpt", "run_check", "deny", "not a juror's tool"),
            ),
        ),
        notes=("The history of one file was skipped: the clone is shallow.",),
    )


def call(juror, phase, started=0.0, seconds=1.0, **fields):
    made = CallRecord(juror, phase, started, seconds, Usage(1200, 150, 400, Decimal("0.0051")))
    return replace(made, **fields)
