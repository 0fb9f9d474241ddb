"""Asking a verifier whether a change away from an earlier finding's lines has mended it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import cache
from pathlib import PurePosixPath

from impanel.change import Change
from impanel.domain.diff import FileChange
from impanel.domain.events import Observer
from impanel.domain.findings import Bucket, Case, Status
from impanel.domain.review import Review
from impanel.domain.text import decode
from impanel.journal import RunRow, digest
from impanel.jury import Session, decide
from impanel.jury.requests import section
from impanel.jury.verify import verify
from impanel.pipeline.inputs import ReviewInput
from impanel.pipeline.resolve import ResolvedConfig
from impanel.pipeline.session import journaled, sit
from impanel.pulls.load import LoadedPull, less_spent
from impanel.syntax import parse

_LATER = "The findings are of an earlier commit, and these changes may have mended them:"


async def recheck(
    docket: LoadedPull,
    review: Review,
    cases: Sequence[Case],
    new: Sequence[FileChange] | None,
    observe: Observer,
) -> tuple[Review, list[Case]]:
    """The review with these calls added, and the cases that no longer hold.

    `new` is all that an incremental review read. Then only the cases that it bears on are heard,
    so that pushing something else neither costs a call nor buys another throw of the dice.
    """
    tied, changed = _ties(docket.change), docket.terms.selection.files if new is None else new
    cases = [
        case
        for case in cases
        if new is None or any(tied(case.representative.file, file.path) for file in new)
    ]
    if not cases:
        return review, []
    paths, subject = {case.representative.file for case in cases}, review.subject
    paid = sum((call.usage.usd or Decimal(0) for call in review.calls), Decimal(0))
    terms = of_any_size(less_spent(docket.terms, paid, docket.terms.caps.run))
    material = _of(docket.change, terms, [f for f in terms.selection.files if f.path in paths])
    shards = _of(docket.change, terms, changed).shards
    if len(shards) > 1:  # too much to show
        likely = [file for file in changed if any(tied(path, file.path) for path in paths)]
        shards = _of(docket.change, terms, likely).shards
    beside = section(_LATER, "DIFF", shards[0].text if shards else "")
    row = RunRow.new(digest("recheck", review.run_id), f"{subject.label}, earlier findings", None)
    # With `cache`, a posting that is resumed finds the rulings, though this run has ended.
    with journaled(row, replace(terms.options, resume=None, cache=True), observe) as run:
        async with sit(terms, run, observe, material.tools(), subject.head_tree) as sitting:
            hearing = Session(terms.config, sitting.clerk, material.briefing, material.code, 0)
            ruled = await verify(hearing, sitting.members, (), cases, beside)
        mended = [
            replace(case, status=Status.UNSUPPORTED, bucket=Bucket.REJECTED, blocks=False)
            for case in ruled
            if case.ruling and case.ruling.status is Status.UNSUPPORTED
        ]
        run.end(f"{len(mended)} of {len(cases)} mended", finished=True)
    review = replace(review, calls=(*review.calls, *sitting.clerk.calls))
    if any(case.ruling is None for case in ruled):  # a complete review would never be heard again
        why = ["No verifier could say whether an earlier finding has been mended"]
        outcome = decide(review.outcome.verdict, review.cases, why, ci=terms.options.ci)
        review = replace(review, outcome=outcome)
    return review, mended


def of_any_size(terms: ResolvedConfig) -> ResolvedConfig:
    """For a call that is shown only a part of the change, so that its size is no obstacle."""
    return replace(terms, config=replace(terms.config, diff=replace(terms.config.diff, chunk=True)))


def _of(change: Change, terms: ResolvedConfig, files: Sequence[FileChange]) -> ReviewInput:
    return ReviewInput(
        change, replace(terms, selection=replace(terms.selection, files=tuple(files)))
    )


def _ties(change: Change) -> Callable[[str, str], bool]:
    """Whether two files are one, or either names the other or something that it defines.

    A finding with no file is tied to all of them.
    """

    @cache
    def read(path: str) -> tuple[set[str], set[str]]:
        text = decode((change.head.read(path) if change.head else None) or b"")
        source = parse(path, text)
        defined = {it.name for it in source.definitions if not it.local} if source else set()
        return defined | {PurePosixPath(path).stem}, set(re.findall(r"\w+", text))

    def tied(one: str, other: str) -> bool:
        (our_names, our_words), (their_names, their_words) = read(one), read(other)
        return one in ("", other) or bool(our_names & their_words or their_names & our_words)

    return tied
