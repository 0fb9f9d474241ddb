"""The two shapes of our strategies, and what they offer."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from impanel.context.document import Passage
from impanel.context.fragments import ContextFragment, Depth, count_tokens, pack
from impanel.context.request import ContextRequest
from impanel.context.scoring import WEIGHTS, log_odds, probability

_SIGNS = list(WEIGHTS)
_FAINT = 0.4


class Signal(NamedTuple):
    """One sign, of those in `odds.WEIGHTS`, that a passage matters."""

    passage: Passage
    sign: str
    strength: float
    reason: str
    depth: Depth = Depth.EXCERPT
    supporting: bool = False  # strengthens other signs, but is no reason alone to show the passage


class Pick(NamedTuple):
    passage: Passage
    relevance: float
    reason: str


@dataclass(frozen=True, kw_only=True)
class Offer(ContextFragment):
    """`evidence` is what it adds to the passage's log-odds. The text is not yet redacted."""

    passage: Passage
    strategy: str
    reason: str  # empty if it only supports others
    evidence: float
    vagueness: int  # of the reason


@dataclass(frozen=True)
class Search:
    """Looks for code that the change may have forgotten. Searches compete, and corroborate."""

    name: str
    confidence: Callable[[ContextRequest], float]
    look: Callable[[ContextRequest], Iterable[Signal]]

    def retrieve(self, request: ContextRequest, budget: int) -> list[Offer]:
        seen: dict[tuple[Passage, Depth], list[Signal]] = {}
        for sighting in self.look(request):
            if request.is_unseen(sighting.passage):
                seen.setdefault((sighting.passage, sighting.depth), []).append(sighting)
        offers = []
        for (passage, depth), sightings in seen.items():
            sightings.sort(key=lambda each: each.strength)
            evidence = log_odds({each.sign: each.strength for each in sightings})
            plainest = min(sightings, key=_vagueness)
            reason = "" if plainest.supporting else plainest.reason
            pick = Pick(passage, probability(request.prior(passage) + evidence), reason)
            offers.append(_offer(pick, self.name, depth, evidence, _vagueness(plainest)))
        return _best(offers, budget)


@dataclass(frozen=True)
class Background:
    """Picks what helps to understand the change, in a fixed share of the whole budget at most."""

    name: str
    confidence: Callable[[ContextRequest], float]
    pick: Callable[[ContextRequest], Iterable[Pick]]
    share: float

    def retrieve(self, request: ContextRequest, budget: int) -> list[Offer]:
        picks = sorted(self.pick(request), key=lambda each: each.relevance)
        best = {each.passage: each for each in picks}
        offers = [_offer(each, self.name, Depth.EXCERPT) for each in best.values()]
        return _best(offers, min(budget, int(self.share * request.budget)))


def tokens_of(text: str) -> int:
    """Rounded up, with room for the line feed that joins a passage to the next."""
    return count_tokens(text) + 1


def _vagueness(sighting: Signal) -> int:
    tier = 2 if sighting.supporting else sighting.strength < _FAINT
    return tier * len(_SIGNS) + _SIGNS.index(sighting.sign)


def _offer(
    pick: Pick, strategy: str, depth: Depth, evidence: float = 0, vagueness: int = 0
) -> Offer:
    passage = pick.passage
    node = passage.document.passages_within(passage.start_line, passage.start_line)[0]
    return Offer(
        f"{passage.path}#L{node.start_line}",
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
