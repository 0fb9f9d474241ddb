"""The one call that finds the context of a change."""

from collections.abc import Sequence
from dataclasses import dataclass

from impanel.change import Change
from impanel.change import redact as redact_secrets
from impanel.context.assembly import Redact, assemble
from impanel.context.coordinator import Strategy, StrategyCoordinator
from impanel.context.files import Visible
from impanel.context.fragments import Fragment
from impanel.context.offers import Offer
from impanel.context.request import ContextRequest
from impanel.context.strategies import STRATEGIES
from impanel.domain.diff import FileChange
from impanel.git import GitError

# Strategies may offer far more than fits, since a passage that several find outranks the rest.
_OFFERS_PER_TOKEN = 16
_LEAST_OFFERS = 100_000


@dataclass(frozen=True)
class Context:
    fragments: tuple[Fragment, ...] = ()  # best first
    skipped: tuple[str, ...] = ()  # each as "what: why"


def gather(
    change: Change,
    files: Sequence[FileChange],
    budget: int,
    *,
    visible: Visible = lambda path: True,
    redact: Redact | None = redact_secrets,
    strategies: Sequence[Strategy[Offer]] = STRATEGIES,
    coordinator: StrategyCoordinator | None = None,
) -> Context:
    """At most `budget` tokens that a reviewer needs beside `files`, which are part of `change`.

    Reasons quote names from `files`, so pass them redacted. `redact` takes a file's text and path.
    Calls that share a `coordinator` stop asking a strategy that keeps failing.
    """
    if change.head is None or not files or budget <= 0:
        return Context()
    try:
        request = ContextRequest(change, change.head, files, budget, visible)
    except GitError as error:
        return Context(skipped=(f"all context: {error}",))
    offered = max(budget * _OFFERS_PER_TOKEN, _LEAST_OFFERS)
    found = (coordinator or StrategyCoordinator()).coordinate(request, strategies, offered)
    skipped = [
        *(f"the {name} strategy: {cause}" for name, cause in found.failures.items()),
        *(f"the {name} strategy: it failed repeatedly" for name in found.circuit_broken),
        *sorted(set(request.skipped)),
        *request.shelf.skipped(),
    ]
    fragments = assemble(found.fragments, request, redact or (lambda text, path: text))
    return Context(tuple(fragments), tuple(skipped))
