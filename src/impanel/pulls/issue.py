"""An issue before the jury: can work on it start? Its text is all the evidence that there is."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

from impanel.change import PLACEHOLDER, Change, redact
from impanel.config import config_hash
from impanel.domain.calls import CallFailure, Phase, Request
from impanel.domain.errors import ExitCode
from impanel.domain.events import Finished, Observer, Seated
from impanel.domain.findings import Severity
from impanel.domain.review import (
    Ballot,
    Classification,
    Conduct,
    Review,
    Statement,
    Subject,
    Verdict,
)
from impanel.forges import Forge, ForgeError, Issue
from impanel.journal import Run, RunRow, digest
from impanel.jury import Code, Member, PromptBuilder, Session, decide, open_cases
from impanel.jury.answers import TEXT, list_of, one_of, read_verdict, record
from impanel.jury.caller import identity
from impanel.jury.chair import choose_chair
from impanel.jury.quorum import panel_shortfalls
from impanel.jury.requests import described, joined, prompt, section
from impanel.jury.review import ShardReview
from impanel.jury.review_answers import ReviewReader
from impanel.jury.verdict import tally
from impanel.pipeline.resolve import ResolvedConfig, resolve
from impanel.pipeline.review import COMMAND, REVIEW, close_run
from impanel.pipeline.session import journaled, sit
from impanel.pulls.options import Delivery, Errand, candidates_for, with_progress
from impanel.pulls.plan import PostPlan, plan_issue
from impanel.pulls.posting import apply_plan, check_permissions, read_own_comments

_STRICTEST_FIRST = (Verdict.NEEDS_INFO, Verdict.UNCLEAR, Verdict.READY)
_SCHEMAS = {
    Phase.REVIEW: record(
        findings=list_of(
            severity=one_of(["major", "minor", "nit"]),
            claim=TEXT,
            evidence=TEXT,
            suggested_fix=TEXT,
        ),
        checked=TEXT,
        reviewed={"type": "boolean"},
    ),
    Phase.VERDICT: record(verdict=one_of(_STRICTEST_FIRST), summary=TEXT),
}


def review_issue(forge: Forge, number: int, errand: Errand) -> Delivery:
    """As `review_pull` does for a pull request."""
    issue, settings = forge.issue(number), errand.load(None)
    terms = resolve(
        Change(Subject(f"issue {number}"), ()),
        settings,
        errand.options,
        errand.detect,
        candidates=candidates_for(forge, issue, settings, errand, errand.warn),
        org=forge.repository.partition("/")[0],
        needs_panel=True,
    )
    posting = errand.posting_under(terms.config)
    check_permissions(forge, issue, posting, errand.warn)
    with (
        errand.watching(terms.config) as watch,
        with_progress(forge, issue, posting, watch) as observe,
    ):
        review: Review = errand.run(_conduct(issue, terms, observe))
    errand.show(review, terms.config)
    plan = plan_issue(review, posting)
    if posting.dry_run:
        return Delivery(review, plan)
    try:
        if plan != PostPlan():
            apply_plan(forge, issue, read_own_comments(forge, issue), plan, errand.warn)
    except ForgeError as error:
        return Delivery(review, plan, error)
    close_run(review, terms.options)
    return Delivery(review, plan)


async def _conduct(issue: Issue, terms: ResolvedConfig, observe: Observer) -> Review:
    clean = redact if terms.config.context.redact_secrets else str
    subject = Subject(f"issue {issue.number}", clean(issue.title), issue.url or None)
    text = clean(f"Title: {issue.title}\nLabels: {', '.join(issue.labels)}\n\n{issue.body}")
    panel = [identity(agent) for agent in terms.config.enabled_agents]
    new = RunRow.new(digest(issue.url, text, panel, terms.options.mock), subject.label, None)
    with journaled(new, terms.options, observe) as run:
        run.put(COMMAND, terms.options.command)
        review = await _hear(section("The issue:", "ISSUE", text), subject, terms, run, observe)
        run.put(REVIEW, review)
        run.end(review.outcome.verdict, finished=False)
    observe(Finished(review))
    return review


async def _hear(
    shown: str, subject: Subject, terms: ResolvedConfig, run: Run, observe: Observer
) -> Review:
    config = terms.config
    conduct = Conduct(
        config_hash(config),
        seed=int(digest(shown)[:8], 16) if config.seed is None else config.seed,
        decision=config.decision,
        verify=False,
        ci=terms.options.ci,
        shards=1,
        mode="issue",
        redact=config.context.redact_secrets,
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    async with sit(terms, run, observe) as sitting:
        members = {member.name: member for member in sitting.members}
        seats = {name: member.juror.seat for name, member in members.items()}
        conduct = replace(conduct, chair=choose_chair(config, list(members), members, conduct.seed))
        observe(Seated(run.id, tuple(seats.values()), 0, 1, subject.label, conduct))
        hearing = Session(config, sitting.clerk, PromptBuilder(), Code(()), conduct.seed)
        said = await asyncio.gather(*(_reading(hearing, it, shown) for it in members.values()))
        ballots = [
            Ballot(seats[it.juror], None if it.error else _vote(it), it.error, it.failure)
            for it in said
        ]
        cases = open_cases([finding for each in said for finding in each.findings])
        shortfalls = _shortfalls(said, terms)
        verdict = tally((it.verdict for it in ballots if it.verdict), _STRICTEST_FIRST)
        chair = choose_chair(
            config, [it.juror for it in said if not it.error], members, conduct.seed
        )
        summary = ""
        if chair and cases and not shortfalls:
            findings = section("The findings:", "FINDINGS", "\n\n".join(map(described, cases)))
            if closing := await _closing(hearing, members[chair], joined(shown, findings)):
                verdict, summary = closing[0] if config.decision == "chair" else verdict, closing[1]
    stopped = sitting.clerk.stopped
    outcome = decide(verdict, (), [*shortfalls, stopped] if stopped else shortfalls, ci=False)
    if terms.options.ci and outcome.verdict is Verdict.NEEDS_INFO:
        outcome = replace(outcome, exit_code=ExitCode.BLOCKED)
    return Review(
        run.id,
        subject,
        outcome,
        summary,
        tuple(ballots),
        tuple(cases),
        transcript=hearing.transcript(),
        calls=tuple(sitting.clerk.calls),
        conduct=replace(
            conduct, chair=chair, seconds=sitting.clerk.elapsed, out_of_budget=bool(stopped)
        ),
        classification=Classification(needs_human_attention=outcome.verdict is not Verdict.READY),
        governance=sitting.governance(),
    )


def _request(phase: Phase, material: str) -> Request:
    system = prompt("issue-system").replace("{placeholder}", PLACEHOLDER)
    return Request(phase, system, material, prompt(f"issue-{phase}"), _SCHEMAS[phase])


async def _reading(hearing: Session, member: Member, shown: str) -> Statement:
    reader = ReviewReader(member.name, shown, needs_place=False)

    def read(text: str) -> Statement:
        raised = reader.read(text)
        findings = (replace(it, file="issue", line=None, quote="") for it in raised if it.claim)
        return Statement(member.name, Phase.REVIEW, findings=tuple(findings))

    deadline = hearing.clerk.phase_deadline()
    return await hearing.hear(member, _request(Phase.REVIEW, shown), read, deadline)


async def _closing(hearing: Session, chair: Member, material: str) -> tuple[Verdict, str] | None:
    try:
        closing = await hearing.clerk.ask(
            chair,
            _request(Phase.VERDICT, material),
            lambda text: read_verdict(text, _STRICTEST_FIRST),
            hearing.clerk.phase_deadline(),
        )
    except CallFailure as failure:
        hearing.record(
            Statement(chair.name, Phase.VERDICT, error=str(failure), failure=failure.kind)
        )
        return None
    hearing.record(Statement(chair.name, Phase.VERDICT, summary=closing[1]))
    return closing


def _vote(said: Statement) -> Verdict:
    worst = min((finding.severity.rank for finding in said.findings), default=Severity.NIT.rank)
    if worst <= Severity.MAJOR.rank:
        return Verdict.NEEDS_INFO
    return Verdict.UNCLEAR if worst == Severity.MINOR.rank else Verdict.READY


def _shortfalls(said: list[Statement], terms: ResolvedConfig) -> list[str]:
    if not said:
        return ["No model is seated, and analysers cannot read an issue"]
    if terms.options.ci and terms.options.mock:
        return ["Scripted jurors are no review, so they cannot pass a CI gate"]
    return panel_shortfalls(
        [ShardReview(each.juror, error=each.error) for each in said], terms.config
    )
