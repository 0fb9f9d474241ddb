"""The two kinds of built-in strategy, and the passages that they offer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from impanel.context.document import Passage
from impanel.context.fragments import ContextFragment, Depth, count_tokens, pack
from impanel.context.request import ContextRequest
from impanel.context.scoring import FROM_HISTORY, WEIGHTS, log_odds, probability

_FEATURES = list(WEIGHTS)
_WEAK = 0.4


class Signal(NamedTuple):
    """Evidence that a passage matters. `feature` is a key of `scoring.WEIGHTS`."""

    passage: Passage
    feature: str
    strength: float
    reason: str
    depth: Depth = Depth.EXCERPT
    supporting: bool = False  # adds to other signals, but is no reason alone to show the passage


class Pick(NamedTuple):
    passage: Passage
    relevance: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class Offer(ContextFragment):
    """A passage that a strategy proposes, not yet redacted. `evidence` adds to its log-odds."""

    passage: Passage
    strategy: str
    reason: str  # empty if it only supports others
    evidence: float
    vagueness: int  # of the reason: the lowest is the one shown


@dataclass(frozen=True)
class Search:
    """A strategy that looks for code which the change forgot. All searches' evidence adds up."""

    name: str
    confidence: Callable[[ContextRequest], float]
    look: Callable[[ContextRequest], Iterable[Signal]]

    def retrieve(self, request: ContextRequest, budget: int) -> list[Offer]:
        seen: dict[tuple[Passage, Depth], list[Signal]] = {}
        for signal in self.look(request):
            if request.is_unseen(signal.passage):
                seen.setdefault((signal.passage, signal.depth), []).append(signal)
        offers = []
        for (passage, depth), signals in seen.items():
            signals.sort(key=lambda each: each.strength)
            evidence = log_odds({each.feature: each.strength for each in signals})
            clearest = min(signals, key=_vagueness)
            reason = "" if clearest.supporting else clearest.reason
            pick = Pick(passage, probability(request.prior(passage) + evidence), reason)
            offers.append(offer_of(pick, self.name, depth, evidence, _vagueness(clearest)))
        return _best(offers, budget)


@dataclass(frozen=True)
class Background:
    """A strategy that picks what helps to understand the change, within a share of the budget."""

    name: str
    confidence: Callable[[ContextRequest], float]
    pick: Callable[[ContextRequest], Iterable[Pick]]
    share: float

    def retrieve(self, request: ContextRequest, budget: int) -> list[Offer]:
        picks = sorted(self.pick(request), key=lambda each: each.relevance)
        best = {each.passage: each for each in picks}
        offers = [offer_of(each, self.name, Depth.EXCERPT) for each in best.values()]
        return _best(offers, min(budget, int(self.share * request.budget)))


def tokens_of(text: str) -> int:
    """A passage's tokens, rounded up to allow for the line feed that joins it to the next."""
    return count_tokens(text) + 1


def _vagueness(signal: Signal) -> int:
    weak = signal.strength < _WEAK or signal.feature in FROM_HISTORY
    tier = 2 if signal.supporting else 1 if weak else 0
    return tier * len(_FEATURES) + _FEATURES.index(signal.feature)


def offer_of(
    pick: Pick, strategy: str, depth: Depth, evidence: float = 0, vagueness: int = 0
) -> Offer:
    passage = pick.passage
    return Offer(
        f"{passage.path}#L{passage.document.passage_at(passage.start_line).start_line}",
        passage.text,
        tokens_of(passage.text),
        pick.relevance,
        depth,
        passage=passage,
        strategy=strategy,
        reason=pick.reason,
        evidence=evidence,
        vagueness=vagueness,
    )


def _best(offers: list[Offer], budget: int) -> list[Offer]:
    return pack(sorted(offers, key=lambda each: (-each.relevance, each.uri)), budget)
