"""A pull request's review: read it, check the permissions, review, carry over, and post."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from impanel.change import Change
from impanel.domain.diff import Coverage, CoverageStatus
from impanel.domain.events import Notice
from impanel.domain.findings import Case, Status
from impanel.domain.review import Review, Verdict
from impanel.forges import Forge, ForgeError, PullRequest
from impanel.journal import Journal, JournalError
from impanel.jury.depth import classify
from impanel.jury.verdict import at_stake
from impanel.pipeline.resolve import ResolvedConfig
from impanel.pipeline.review import REVIEW, close_run, conduct
from impanel.pulls.anchors import PullCode
from impanel.pulls.load import LoadedPull, load_pull
from impanel.pulls.options import Delivery, Errand, Tab, with_progress
from impanel.pulls.plan import OwnComments, PostOptions, PostPlan, plan_posts
from impanel.pulls.posting import apply_plan, check_permissions, read_own_comments, show_spend
from impanel.pulls.recheck import recheck
from impanel.pulls.state import PullState, is_conclusive
from impanel.pulls.tracking import carry_over, in_doubt


def review_pull(forge: Forge, number: int, errand: Errand) -> Delivery:
    """Blocks until it is done, so a worker with an event loop calls it in a thread.

    What goes wrong before the jury sits is raised. A failure to post is returned with the review,
    whose run then stays open: the same errand posts it without asking any model.
    """
    docket = load_pull(forge, number, errand)
    terms, posting = docket.terms, errand.posting_under(docket.terms.config)
    for note in docket.notes:
        errand.observe(Notice(note))
    pull, board, failure = docket.pull, docket.board, None
    if record := docket.settled(on_any_terms=bool(errand.queued_commit)):
        record, review = _repeated(docket, record)
        errand.observe(Notice(review.notes[-1]))
    else:
        check_permissions(forge, pull, posting, errand.warn, pending=terms.options.ci)
        increment = docket.increment() if errand.incremental else None
        review, mended = _heard(docket, increment, posting, errand)
        if posting.any:
            try:  # afresh: meanwhile people may have dismissed findings, or pushed
                pull, board = forge.pull(number), read_own_comments(forge, pull)
            except ForgeError as error:
                failure = error
        record, review = _joined(docket, board, review, mended, whole=increment is None)
    errand.show(review, terms.config)

    plan = PostPlan()
    if posting.any and failure is None:
        record = replace(record, attribution=posting.attribution)
        plan = planned(forge, pull, board, docket.change, record, review, posting, errand)
        try:
            if not posting.dry_run:
                apply_plan(forge, pull, board, plan, errand.warn)
                if posting.comments and not plan.comments:
                    show_spend(forge, pull, review.run_id, review.calls)
        except ForgeError as error:
            failure = error
    if failure is None and not posting.dry_run:
        _store(review, terms)
        close_run(review, terms.options)
    return Delivery(review, plan, failure)


def planned(
    forge: Forge,
    pull: PullRequest,
    board: OwnComments,
    change: Change,
    record: PullState,
    review: Review,
    posting: PostOptions,
    errand: Errand,
) -> PostPlan:
    """A slow review of an old head must not take the place of the present head's."""
    if board.record and board.record.head == pull.head != record.head:
        errand.warn(f"Nothing was posted: the head, {pull.head[:7]}, has its own review already.")
        return PostPlan()
    return plan_posts(
        forge,
        pull,
        board,
        record,
        posting,
        files=change.files,
        review=review,
        also_check=errand.queued_commit if pull.head == record.head else "",
    )


def _repeated(docket: LoadedPull, record: PullState) -> tuple[PullState, Review]:
    remembered = docket.board.remembered(record.review)
    record = replace(remembered, target=docket.pull.target)
    review = record.standing(ci=docket.terms.options.ci)
    coverage = review.coverage or (_covered(docket, ()) if review.outcome.complete else ())
    note = f"Commit {record.head[:7]} has its verdict already, so no model was asked."
    subject = replace(review.subject, root=docket.change.subject.root)
    return record, replace(review, subject=subject, coverage=coverage, notes=(*review.notes, note))


def _heard(
    docket: LoadedPull,
    increment: tuple[Change, ResolvedConfig] | None,
    posting: PostOptions,
    errand: Errand,
) -> tuple[Review, list[Case]]:
    """The jury's review, and the earlier findings that a verifier now finds mended."""
    forge, pull, tab = docket.forge, docket.pull, Tab()
    change, terms = increment or (docket.change, docket.terms)
    mended: list[Case] = []
    try:
        with (
            errand.watching(terms.config) as watch,
            with_progress(forge, pull, posting, watch) as observe,
        ):
            review: Review = errand.run(conduct(change, terms, tab.before(observe)))
        earlier = docket.board.remembered(review)
        heard = is_conclusive(review) and review.models
        if heard and (doubts := in_doubt(earlier, review, PullCode(docket.change))):
            new = terms.selection.files if increment else None
            review, mended = errand.run(
                recheck(docket, review, doubts, new, tab.before(errand.observe))
            )
    except BaseException:
        if posting.comments and not posting.dry_run:
            with suppress(ForgeError):
                stopped = f"The review of commit {pull.head[:7]} was stopped before its verdict."
                show_spend(forge, pull, tab.run, tab.calls, stopped)
        raise
    review = replace(review, notes=(*review.notes, *docket.notes))
    if increment:
        return _as_whole(docket, earlier, review), mended
    if errand.incremental and docket.board.record:
        why = "The last review could not be built on, so the whole change was reviewed."
        review = replace(review, notes=(*review.notes, why))
    return review, mended


def _as_whole(docket: LoadedPull, earlier: PullState, review: Review) -> Review:
    """An incremental review speaks for the whole pull request."""
    if review.outcome.verdict is Verdict.NOTHING_TO_REVIEW:
        before = earlier.review
        review = replace(
            review, outcome=before.outcome, summary=before.summary, ballots=before.ballots
        )
    note = f"Only what is new since commit {earlier.head[:7]} was read."
    return replace(review, coverage=_covered(docket, review.coverage), notes=(*review.notes, note))


def _covered(docket: LoadedPull, now: Sequence[Coverage]) -> tuple[Coverage, ...]:
    selection = docket.terms.selection
    before = (Coverage(it.path, CoverageStatus.REVIEWED, "earlier") for it in selection.files)
    by_path = {entry.path: entry for entry in (*before, *selection.excluded, *now)}
    return tuple(sorted(by_path.values(), key=lambda entry: entry.path))


def _joined(
    docket: LoadedPull, board: OwnComments, review: Review, mended: Sequence[Case], *, whole: bool
) -> tuple[PullState, Review]:
    earlier, terms = board.remembered(review), docket.terms
    findings = []
    for finding in earlier.findings:  # today's settings say what blocks
        upheld = finding.case.status in (Status.VERIFIED, Status.NEEDS_HUMAN_DECISION)
        blocks = at_stake(finding.case, terms.config) and (finding.case.blocks or upheld)
        findings.append(replace(finding, case=replace(finding.case, blocks=blocks)))
    record, review = carry_over(
        replace(earlier, findings=tuple(findings)),
        review,
        PullCode(docket.change),
        target=docket.pull.target,
        whole=whole,
        cleared={case.id for case in mended},
    )
    # The report keeps the verifier's word, for its readers and for `publish`.
    gone = (case for case in mended if case.id not in {it.id for it in review.cases})
    review = replace(review, cases=(*review.cases, *gone))
    facts = classify(terms.extent, review.cases, complete=review.outcome.complete)
    record = replace(record, review=replace(record.review, classification=facts))
    return record, replace(review, classification=facts)


def _store(review: Review, terms: ResolvedConfig) -> None:
    """So that `replay` and `fix` see the findings that stand, under their lasting ids."""
    with suppress(JournalError), Journal.open(terms.options.cache_dir) as journal:
        if review.files:  # else it was repeated from the summary, and the journal's is fuller
            journal.put(review.run_id, REVIEW, review)
