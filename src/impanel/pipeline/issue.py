"""The review of an issue: can work on it start? Jurors see only its text."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime

from impanel.change import redact
from impanel.config import config_hash
from impanel.domain.calls import Request
from impanel.domain.events import Observer, Seated
from impanel.domain.phases import Phase
from impanel.domain.review import (
    Ballot,
    Classification,
    Conduct,
    Review,
    Statement,
    Subject,
    Verdict,
)
from impanel.forges import Issue
from impanel.journal import RunRow, digest
from impanel.jury import verdict
from impanel.jury.answers import TEXT, list_of, one_of, record
from impanel.jury.caller import identity
from impanel.jury.cases import open_cases
from impanel.jury.chair import choose_chair, sum_up
from impanel.jury.citing import described
from impanel.jury.member import Member
from impanel.jury.requests import in_language, joined, prompt, section
from impanel.jury.review_answers import ReviewReader
from impanel.jury.session import Session
from impanel.pipeline.resolve import ResolvedConfig
from impanel.pipeline.session import COMMAND, finish, open_session, store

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
    Phase.VERDICT: record(verdict=one_of(verdict.ISSUE_VERDICTS), summary=TEXT),
}


async def run_issue_review(issue: Issue, resolved: ResolvedConfig, observe: Observer) -> Review:
    """Review an issue in a run of its own, or resume that run. `close_run` ends it."""
    clean = redact if resolved.config.context.redact_secrets else str
    subject = Subject(f"issue {issue.number}", clean(issue.title), issue.url or None)
    text = clean(f"Title: {issue.title}\nLabels: {', '.join(issue.labels)}\n\n{issue.body}")
    panel = [identity(agent) for agent in resolved.config.enabled_agents]
    new = RunRow.new(digest(issue.url, text, panel, resolved.options.mock), subject.label, None)
    async with open_session(new, resolved, observe) as session:
        session.run.put(COMMAND, resolved.options.command)
        review = await _review(session, resolved, subject, section("The issue:", "ISSUE", text))
        store(session.run, review)
    return review


async def _review(
    session: Session, resolved: ResolvedConfig, subject: Subject, shown: str
) -> Review:
    config, options = resolved.config, resolved.options
    members = {member.name: member for member in session.members}
    seats = {name: member.juror.seat for name, member in members.items()}
    seed = int(digest(shown)[:8], 16) if config.seed is None else config.seed
    conduct = Conduct(
        config_hash(config),
        seed=seed,
        decision=config.decision,
        chair=choose_chair(config, list(members), members, seed),
        verify=False,
        ci=options.ci,
        shards=1,
        mode="issue",
        redact=config.context.redact_secrets,
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
    )
    seated = Seated(session.run.id, tuple(seats.values()), 0, 1, subject.label, conduct)
    session.caller.observe(seated)
    said = await asyncio.gather(*(_ask(session, member, shown) for member in session.members))
    ballots = tuple(
        Ballot(seats[it.juror], None, it.error, it.failure)
        if it.error
        else Ballot(seats[it.juror], verdict.issue_vote(it.findings))
        for it in said
    )
    cases = open_cases([finding for each in said for finding in each.findings])
    errors = {each.juror: each.error for each in said}
    shortfalls = verdict.issue_shortfalls(errors, config, ci=options.ci, mock=options.mock)
    proposed, summary = verdict.tally(it.verdict for it in ballots if it.verdict), ""
    chair = choose_chair(config, [it.juror for it in said if not it.error], members, seed)
    if chair and cases and not shortfalls:
        findings = section("The findings:", "FINDINGS", "\n\n".join(map(described, cases)))
        request = _request(session, Phase.VERDICT, joined(shown, findings))
        allowed = verdict.ISSUE_VERDICTS
        proposed, summary = await sum_up(session, members[chair], request, proposed, allowed)
    if session.caller.stopped:
        shortfalls.append(session.caller.stopped)
    outcome = verdict.decide_issue(proposed, shortfalls, ci=options.ci)
    review = Review(
        session.run.id,
        subject,
        outcome,
        summary,
        ballots,
        tuple(cases),
        conduct=replace(conduct, chair=chair),
        classification=Classification(needs_human_attention=outcome.verdict is not Verdict.READY),
    )
    return finish(session, resolved, review)


async def _ask(session: Session, member: Member, shown: str) -> Statement:
    reader = ReviewReader(member.name, shown, needs_place=False)

    def read(text: str) -> Statement:
        raised = reader.read(text)
        findings = (replace(it, file="issue", line=None, quote="") for it in raised if it.claim)
        return Statement(member.name, Phase.REVIEW, findings=tuple(findings))

    deadline = session.caller.phase_deadline()
    return await session.ask(member, _request(session, Phase.REVIEW, shown), read, deadline)


def _request(session: Session, phase: Phase, material: str) -> Request:
    system = joined(prompt("issue-system"), in_language(session.config.language))
    return Request(phase, system, material, prompt(f"issue-{phase}"), _SCHEMAS[phase])
