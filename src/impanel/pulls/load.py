"""A pull request made ready for the jury: its change, its terms, and what it remembers."""

from dataclasses import dataclass, replace
from decimal import Decimal

from impanel.change import Change, select
from impanel.domain.review import Review
from impanel.forges import Denied, Forge, PullRequest
from impanel.journal import Journal
from impanel.pipeline.resolve import ResolvedConfig, merge_base_of, resolve
from impanel.pipeline.review import REVIEW
from impanel.pulls.change import narrowed, read_pull
from impanel.pulls.options import Errand, candidates_for
from impanel.pulls.plan import OwnComments
from impanel.pulls.posting import read_own_comments, require_token, warn_of_loss
from impanel.pulls.state import FindingState, PullState, is_conclusive


@dataclass(frozen=True)
class LoadedPull:
    forge: Forge
    pull: PullRequest  # its head is pinned for the whole run
    change: Change
    terms: ResolvedConfig
    board: OwnComments
    notes: tuple[str, ...] = ()

    def settled(self, *, on_any_terms: bool = False) -> PullState | None:
        """The record, if it already holds the verdict on this very change."""
        record = self.board.record
        if record is None or record.head != self.pull.head:
            return None
        if record.override and record.target == self.pull.target:
            return record
        return record if self._builds_on(record, on_any_terms) else None

    def increment(self) -> tuple[Change, ResolvedConfig] | None:
        """What is new since the last review, where reading only that is as safe as reading all."""
        record = self.board.record
        if record is None or not self._builds_on(record, False):
            return None
        # An analyser sees only the lines that it is shown, so it could not take its finding back.
        if any(
            it.fate is FindingState.OPEN and it.blocks and it.case.from_analyser
            for it in record.findings
        ):
            return None
        if (change := narrowed(self.change, record.head)) is None:
            return None
        return change, replace(self.terms, selection=select(change, self.terms.config.diff))

    def _builds_on(self, record: PullState, on_any_terms: bool) -> bool:
        same_terms = record.review.conduct.terms_hash == self.terms.hash
        same_base = record.base == self.change.subject.base_commit
        whole = is_conclusive(record.review) and not (record.unlisted or record.lost)
        return whole and same_base and (same_terms or on_any_terms)


def load_pull(
    forge: Forge, number: int, errand: Errand, *, needs_panel: bool = False
) -> LoadedPull:
    require_token(forge, None, errand.posting)
    pull = forge.pull(number)
    pull = replace(pull, head=_resumed_head(pull, errand) or pull.head)
    board = _board(forge, pull, errand)
    warn_of_loss(board, errand.warn)
    change = read_pull(forge, pull, checkout=errand.checkout, clones=errand.clones)
    settings = errand.load(merge_base_of(change))
    notes: list[str] = []
    candidates = candidates_for(forge, pull, settings, errand, notes.append)
    org = forge.repository.partition("/")[0]
    terms = resolve(
        change,
        settings,
        errand.options,
        errand.detect,
        candidates=candidates,
        org=org,
        needs_panel=needs_panel,
    )
    limit = terms.governance.profile.max_cost_per_plan
    if limit is not None and board.record and (spent := board.record.spent):
        terms = less_spent(terms, spent, Decimal(str(limit)))
        notes.append(f"Earlier reviews spent ${spent:.4f} of max_cost_per_plan, ${limit}.")
    return LoadedPull(forge, pull, change, terms, board, tuple(notes))


def less_spent(terms: ResolvedConfig, spent: Decimal, limit: Decimal | None) -> ResolvedConfig:
    if limit is None:
        return terms
    left = max(Decimal(0), limit - spent)
    cap = left if terms.caps.run is None else min(left, terms.caps.run)
    return replace(terms, options=replace(terms.options, max_cost=cap))


def _board(forge: Forge, pull: PullRequest, errand: Errand) -> OwnComments:
    try:
        return read_own_comments(forge, pull)
    except Denied as denial:
        if errand.posting.any:
            raise
        errand.warn(f"Earlier reviews could not be read: {denial}")
        return OwnComments()


def _resumed_head(pull: PullRequest, errand: Errand) -> str | None:
    """A review that waits to be posted stays that of its commit, wherever the head has gone."""
    if errand.options.resume is None:
        return None
    with Journal.open(errand.options.cache_dir) as journal:
        stored = journal.get(journal.find(errand.options.resume).id, REVIEW, Review)
    return stored.subject.head_commit if stored and stored.subject.url == pull.url else None
