"""Doing one job with the pipeline that the command uses. It blocks, and may be done again."""

import logging
from dataclasses import replace
from enum import StrEnum
from functools import partial

from impanel.config import JuryConfig, MergeBase, Settings
from impanel.config.overriding import limit_rounds
from impanel.config.settings import repository_settings
from impanel.domain.errors import InputError
from impanel.domain.events import Event, Notice
from impanel.fleet.approving import decide_fix
from impanel.fleet.heartbeat import Run
from impanel.fleet.messages import CommentCommand, Job, PullSnapshot, Revision
from impanel.forges import Check, CheckState, Forge, ItemState, Refused
from impanel.journal import Journal
from impanel.pipeline.options import RunOptions
from impanel.pulls import comments
from impanel.pulls.ask import ask_about
from impanel.pulls.commands import Command, Verb
from impanel.pulls.options import Errand
from impanel.pulls.plan import OwnComments, PostOptions, PostPlan
from impanel.pulls.posting import apply_plan, show_progress
from impanel.pulls.publish import record_decision
from impanel.pulls.review import review_pull

_OBEYED = "obeyed"  # a kind of record in the journal
_log = logging.getLogger(__name__)


class JobOutcome(StrEnum):
    PASSED = "passed"
    BLOCKED = "blocked"
    INCOMPLETE = "incomplete"
    STALE = "stale"  # the pull request changed while the job waited
    OBEYED = "obeyed"
    REPEATED = "repeated"  # a comment that was delivered before
    REFUSED = "refused"  # its author has no write access


def sight(forge: Forge, number: int) -> PullSnapshot:
    pull = forge.pull(number)
    return PullSnapshot(Revision(pull.head, pull.target, pull.state is ItemState.OPEN), pull.draft)


def do_job(forge: Forge, job: Job, operator: Settings, run: Run) -> JobOutcome:
    errand = Errand(
        load=partial(_settings, operator),
        detect=_panel,
        options=RunOptions(ci=True),
        posting=PostOptions(summary=True, inline=True),
        incremental=True,
        queued_commit=job.queued_commit,
        observe=partial(_log_notice, job),
        run=run,
    )
    if job.order is None:
        return _review(forge, job, errand)
    if not forge.can_write(job.order.by):
        return JobOutcome.REFUSED
    # A workflow forgets when it ends, and an override that came again could pass a later commit.
    key = f"{job.pull.name}/{job.order.comment}"
    with Journal.open() as journal:
        if journal.get(key, _OBEYED, bool):
            return JobOutcome.REPEATED
        try:
            outcome = _obey(forge, job, job.order, errand)
        except (InputError, Refused):
            journal.put(key, _OBEYED, True)
            raise
        journal.put(key, _OBEYED, True)
    return outcome


def report_failure(forge: Forge, job: Job, why: str) -> None:
    """On the pull request, where someone waits. A review that failed leaves a red check."""
    if job.order:
        if forge.can_write(job.order.by):
            _reply(forge, job.pull.number, job.order, f"That was not done: {why}")
        return
    assert job.revision
    pull, head = forge.pull(job.pull.number), job.queued_commit or job.revision.head
    record = OwnComments(tuple(forge.own_comments(pull))).record
    if not (record and (record.head, record.target) == (head, job.revision.target)):
        show_progress(forge, pull, f"Commit {head[:7]} was not reviewed: {why}")
        forge.set_check(Check(head, CheckState.ERROR, "The review could not be done"), pull.url)


def _review(forge: Forge, job: Job, errand: Errand) -> JobOutcome:
    if sight(forge, job.pull.number).revision != job.revision:
        return JobOutcome.STALE
    delivery = review_pull(forge, job.pull.number, errand)
    if delivery.failure:
        raise delivery.failure  # the run stays open, so the next attempt only posts
    outcome = delivery.review.outcome
    if not outcome.complete:
        return JobOutcome.INCOMPLETE
    return JobOutcome.BLOCKED if outcome.exit_code else JobOutcome.PASSED


def _obey(forge: Forge, job: Job, order: CommentCommand, errand: Errand) -> JobOutcome:
    command, number = order.command, job.pull.number
    if command is None:
        raise InputError(order.fault)
    if command.verb is Verb.REVIEW:
        return _review(forge, job, replace(errand, load=partial(_as_asked, errand, command)))
    if command.verb is Verb.ASK:
        ask_about(forge, number, command.text, errand)
    elif command.verb in (Verb.APPROVE, Verb.DECLINE):
        _reply(forge, number, order, decide_fix(forge, number, command, order.by))
    elif command.verb is Verb.OVERRIDE and sight(forge, number).revision != job.revision:
        raise InputError("the pull request changed after that override; give it again if it holds")
    else:
        record_decision(forge, number, command, order.by, errand.warn)
    return JobOutcome.OBEYED


def _reply(forge: Forge, number: int, order: CommentCommand, text: str) -> None:
    pull, plan = forge.pull(number), PostPlan(comments=(comments.reply(str(order.comment), text),))
    apply_plan(forge, pull, OwnComments(tuple(forge.own_comments(pull))), plan, _log.warning)


def _settings(operator: Settings, base: MergeBase | None) -> Settings:
    assert base, "a pull request has a merge base"
    return repository_settings(operator, base)


def _as_asked(errand: Errand, command: Command, base: MergeBase | None) -> Settings:
    """A comment, like a repository, can ask for fewer rounds and not for more."""
    settings = errand.load(base)
    if command.rounds is None:
        return settings
    return replace(settings, config=limit_rounds(_panel(settings), command.rounds))


def _panel(settings: Settings) -> JuryConfig:
    assert settings.config, "the operator's file seats the jurors"
    return settings.config


def _log_notice(job: Job, event: Event) -> None:
    if isinstance(event, Notice):
        level = logging.WARNING if event.warning else logging.INFO
        _log.log(level, "%s: %s", job.pull.name, event.text)
