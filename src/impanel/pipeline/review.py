"""One review, from a change and its terms to the finished value, under the journal."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from impanel.change import Change, count_redactions
from impanel.config import config_hash
from impanel.domain.events import Finished, Notice, Observer, Seated, ignore
from impanel.domain.review import Conduct, Review
from impanel.journal import Journal, JournalError, Run, RunRow, digest
from impanel.jurors import warm_up, warmed_up
from impanel.jury import Session, deliberate
from impanel.jury.caller import identity
from impanel.jury.depth import anchor
from impanel.jury.spans import span
from impanel.pipeline.analysis import analyse, analyser_seats
from impanel.pipeline.chairing import seed_and_chair
from impanel.pipeline.concluding import analysers_alone, conclude, nothing_to_review
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.options import RunOptions
from impanel.pipeline.resolve import ResolvedConfig
from impanel.pipeline.session import journaled, sit

REVIEW = "review"  # the kinds of record that a run keeps in the journal
COMMAND = "command"
_TERMS = "terms"


async def conduct(change: Change, terms: ResolvedConfig, observe: Observer = ignore) -> Review:
    """The run stays open, so that the same command takes it up, until it is `close_run`."""
    config, options = terms.config, terms.options
    if terms.selection.files and not options.mock:
        warm_up(config.enabled_agents)
    for warning in terms.warnings:
        observe(Notice(warning, warning=True))
    with span("run") as current:
        material = ReviewInput(change, terms)
        panel = [identity(agent) for agent in config.enabled_agents]
        key = digest(_content(material), change.subject.head_tree, panel, options.mock)
        new = RunRow.new(key, change.subject.label, change.subject.root)
        with journaled(new, options, observe) as run:
            current.set_attribute("impanel.run_id", run.id)
            if run.resumed:
                observe(Notice(f"Resuming run {run.id}: answered calls are not asked again."))
            stamp = _stamp(change, terms)
            review = _awaiting_delivery(run, stamp)
            if review is None:
                run.put(COMMAND, options.command)
                review = await _review(change, terms, material, run, observe)
                run.put(REVIEW, review)
                run.put(_TERMS, stamp)
                run.end(review.outcome.verdict, finished=False)
    observe(Finished(review))
    return review


async def review_within(
    run: Run, change: Change, terms: ResolvedConfig, observe: Observer
) -> Review:
    """A review that is part of other work, such as a fix, and shares its answers and budget."""
    return await _review(change, terms, ReviewInput(change, terms), run, observe)


def close_run(review: Review, options: RunOptions) -> None:
    """Close a complete run, once its report has reached everyone who should get it."""
    if review.outcome.complete:
        # A journal that fails has been reported while the review ran.
        with suppress(JournalError), Journal.open(options.cache_dir) as journal:
            journal.end(review.run_id, review.outcome.verdict, finished=True)


def _content(material: ReviewInput) -> str:
    return digest([shard.text for shard in material.shards])


def _stamp(change: Change, terms: ResolvedConfig) -> str:
    """All that could make the same answers add up to another review."""
    return digest(
        (terms.hash, terms.options.ci, terms.governance.record(), terms.settings.guidance),
        (change.subject, change.description, terms.selection.excluded),
    )


def _awaiting_delivery(run: Run, stamp: str) -> Review | None:
    """A complete review that this run already holds, so that not even a failed call is repeated."""
    stored = run.get(REVIEW, Review) if run.resumed and run.get(_TERMS, str) == stamp else None
    if stored is None or not stored.outcome.complete:
        return None
    answered = (call for call in stored.calls if call.error is None)
    return replace(stored, calls=tuple(replace(call, reused=True) for call in answered))


async def _review(
    change: Change, terms: ResolvedConfig, material: ReviewInput, run: Run, observe: Observer
) -> Review:
    seed, chair = seed_and_chair(terms, material)
    planned = _conduct(terms, material, seed)
    subject = replace(change.subject, title=material.clean(change.subject.title))
    if not material.files:
        return nothing_to_review(run.id, subject, terms, planned)
    has_models = any(agent.is_model for agent in terms.config.enabled_agents)
    tools = material.tools() if has_models else ()
    async with sit(terms, run, observe, tools, subject.head_tree) as sitting:
        reviewers = [member for member in sitting.members if member.name not in terms.benched]
        benched = [member for member in sitting.members if member.name in terms.benched]
        seats = (*(member.juror.seat for member in reviewers), *analyser_seats(terms))
        shards = len(material.shards)
        opening = replace(planned, chair=chair)
        observe(Seated(run.id, seats, len(material.files), shards, subject.label, opening))
        analysis, surroundings, _ = await asyncio.gather(
            analyse(change, terms),
            material.surroundings() if reviewers else asyncio.sleep(0, []),
            warmed_up(),
        )
        config = replace(terms.config, chair=chair or terms.config.chair)  # drawn only once
        hearing = Session(config, sitting.clerk, material.briefing, material.code, seed)
        for statement in analysis.statements:
            hearing.record(statement)
        if reviewers:
            exhibits = material.exhibits(surroundings, [*analysis.findings, *analysis.hints])
            result = await deliberate(hearing, reviewers, benched, exhibits, analysis.findings)
        else:
            result = analysers_alone(analysis, terms, shards)
    skipped = (note for each in surroundings for note in each.skipped)
    return replace(
        conclude(run.id, subject, terms, material, analysis, result),
        context=tuple(dict.fromkeys(use for each in surroundings for use in each.used)),
        transcript=hearing.transcript(),
        calls=tuple(sitting.clerk.calls),
        governance=sitting.governance(),
        notes=tuple(
            dict.fromkeys((*terms.settings.notes, *material.notes, *analysis.notes, *skipped))
        ),
        conduct=replace(
            planned,
            chair=result.chair,
            rounds=result.rounds,
            stop_reason=result.stop_reason,
            escalated=result.escalated,
            out_of_budget=sitting.clerk.stopped is not None,
            seconds=sitting.clerk.elapsed,
        ),
    )


def _conduct(terms: ResolvedConfig, material: ReviewInput, seed: int) -> Conduct:
    config = terms.config
    has_models = any(agent.is_model for agent in config.enabled_agents)
    needs_model = terms.settings.why_a_model_is_needed is not None
    return Conduct(
        config_hash=config_hash(config),
        terms_hash=terms.hash,
        seed=seed,
        context_mode=config.context.mode,
        decision=config.decision,
        verify=config.verify,
        ci=terms.options.ci,
        shards=len(material.shards),
        redactions=count_redactions(terms.selection.files, material.files),
        started_at=datetime.now(UTC).isoformat(timespec="seconds"),
        redact=config.context.redact_secrets,
        detected=terms.settings.detects or (not has_models and needs_model),
        routing=config.routing,
        benched=terms.benched,
        anchor=anchor(config, terms.benched),
        early_stop=config.early_stop,
        max_rounds=config.last_round,
        retries=config.retries,
        total_timeout=config.total_timeout,
        phase_timeout=config.phase_timeout,
    )
