"""From what the jury found to the review's coverage and outcome."""

from collections.abc import Iterator, Sequence

from impanel.domain.diff import Coverage, CoverageStatus
from impanel.domain.review import Ballot, Conduct, Review, Subject, Verdict
from impanel.domain.text import count
from impanel.jury import Deliberation, decide, judge, open_cases
from impanel.jury.depth import classify
from impanel.jury.suggestions import annotate
from impanel.jury.verdict import own_verdict
from impanel.pipeline.analysis import Analysis, analyser_seats
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.resolve import ResolvedConfig


def nothing_to_review(
    run_id: str, subject: Subject, terms: ResolvedConfig, conduct: Conduct
) -> Review:
    coverage = terms.selection.excluded
    return Review(
        run_id,
        subject,
        decide(Verdict.NOTHING_TO_REVIEW, (), _unread(coverage), ci=terms.options.ci),
        coverage=coverage,
        conduct=conduct,
        governance=terms.governance.record(),
        notes=terms.settings.notes,
    )


def analysers_alone(analysis: Analysis, terms: ResolvedConfig, shards: int) -> Deliberation:
    cases = [judge(case, terms.config, ()) for case in open_cases(analysis.findings)]
    failures = [f"{said.juror} failed: {said.error}" for said in analysis.statements if said.error]
    if not analysis.statements:
        failures.append("No juror is enabled")
    config = terms.config
    floors = ["min_reviews, min_vendors or quorum asks for a model's review, and none is seated"]
    floored = config.ci.min_reviews or config.required_vendors or config.ci.quorum
    return Deliberation(
        cases=tuple(cases),
        verdict=Verdict.REQUEST_CHANGES if any(c.blocks for c in cases) else Verdict.COMMENT,
        unreviewed=(failures[0] if failures else None,) * shards,
        shortfalls=(*failures, *(floors if floored else ())),
    )


def conclude(
    run_id: str,
    subject: Subject,
    terms: ResolvedConfig,
    material: ReviewInput,
    analysis: Analysis,
    result: Deliberation,
) -> Review:
    cases = tuple(annotate(result.cases, material.code))
    coverage = _coverage(terms, material, result.unreviewed)
    gaps = (*result.shortfalls, *_unchecked(analysis, terms), *_no_model(terms), *_unread(coverage))
    shortfalls = tuple(dict.fromkeys(gaps))
    by_models = bool(result.ballots) and not terms.options.mock
    proposed = result.verdict if by_models else _short_of_approval(result.verdict)
    outcome = decide(proposed, cases, shortfalls, ci=terms.options.ci)
    ballots = (
        Ballot(seat, None, said.error, said.failure)
        if said.error
        else Ballot(seat, _short_of_approval(own_verdict(seat.name, cases)))
        for seat, said in zip(analyser_seats(terms), analysis.statements, strict=True)
    )
    return Review(
        run_id,
        subject,
        outcome,
        summary=result.summary,
        ballots=(*result.ballots, *ballots),
        cases=cases,
        discarded=result.discarded,
        coverage=coverage,
        files=material.files,
        classification=classify(terms.extent, cases, complete=outcome.complete),
    )


def _short_of_approval(verdict: Verdict) -> Verdict:
    return Verdict.COMMENT if verdict is Verdict.APPROVE else verdict


def _unchecked(analysis: Analysis, terms: ResolvedConfig) -> Iterator[str]:
    """No model can stand in for the built-in checks: only they see a secret before its removal."""
    built_in = {agent.name for agent in terms.config.enabled_agents if not agent.command}
    for said in analysis.statements:
        if said.error and said.juror in built_in:
            yield f"{said.juror} failed: {said.error}"


def _no_model(terms: ResolvedConfig) -> Iterator[str]:
    """A missing secret, or a flag left over from a trial, must not turn a check green."""
    if not terms.options.ci:
        return
    if terms.options.mock:
        yield "Scripted jurors are no review, so they cannot pass a CI gate"
    elif not any(agent.is_model for agent in terms.config.enabled_agents) and (
        advice := terms.settings.why_a_model_is_needed
    ):
        yield f"No model is seated: {advice}"


def _coverage(
    terms: ResolvedConfig, material: ReviewInput, unreviewed: Sequence[str | None]
) -> tuple[Coverage, ...]:
    gaps = {
        file.path: reason
        for shard, reason in zip(material.shards, unreviewed, strict=True)
        for file in shard.files
        if reason
    }
    moved = {it.path: f"{it.kind} from {it.old_path}" for it in material.files if it.old_path}
    read = (
        Coverage(file.path, CoverageStatus.UNREVIEWED, gaps[file.path])
        if file.path in gaps
        else Coverage(file.path, CoverageStatus.REVIEWED, moved.get(file.path))
        for file in material.files
    )
    by_path = {entry.path: entry for entry in (*read, *terms.selection.excluded)}
    return tuple(sorted(by_path.values(), key=lambda entry: entry.path))


def _unread(coverage: Sequence[Coverage]) -> list[str]:
    paths = [entry.path for entry in coverage if entry.status is CoverageStatus.UNREVIEWED]
    named = ", ".join(paths[:5]) + (", …" if len(paths) > 5 else "")
    return [f"{count(len(paths), 'file')} went unreviewed: {named}"] if paths else []
