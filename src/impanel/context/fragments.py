"""Fragments of a repository, and their fusion into what fits a budget of tokens."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Generic, TypeVar

from impanel.domain.calls import BYTES_PER_TOKEN


class Depth(IntEnum):
    NAME = 0
    SIGNATURE = 1
    EXCERPT = 2  # some lines of a definition or a file
    BODY = 3  # a whole definition


@dataclass(frozen=True)
class ContextFragment:
    """A piece of context. `uri` names a file or symbol; a greater `depth` shows more of it."""

    uri: str
    content: str
    token_count: int
    relevance: float
    depth: int = Depth.NAME


@dataclass(frozen=True, kw_only=True)
class Fragment(ContextFragment):
    """Consecutive, redacted lines of one file, and why they were chosen."""

    path: str
    start_line: int
    end_line: int
    strategy: str
    reason: str
    names: frozenset[str] = frozenset()  # that it defines, or of the function that it is part of

    @property
    def text(self) -> str:
        return self.content


def in_reading_order(fragments: Sequence[Fragment]) -> list[Fragment]:
    """Each file's fragments together and from top to bottom. The files keep their first places."""
    places = {path: at for at, path in enumerate(dict.fromkeys(each.path for each in fragments))}
    return sorted(fragments, key=lambda each: (places[each.path], each.start_line))


def count_tokens(text: str) -> int:
    """Estimate a text's tokens from its size in bytes."""
    return len(text.encode(errors="replace")) // BYTES_PER_TOKEN


F = TypeVar("F", bound=ContextFragment)


@dataclass(frozen=True)
class FusionConfig:
    overage_guard_enabled: bool = True
    min_fragment_tokens: int = 10


@dataclass(frozen=True)
class FusionResult(Generic[F]):
    fragments: list[F]
    total_tokens: int
    input_count: int
    dedup_count: int
    depth_resolved_count: int
    dropped_by_overage_guard: int


class FusionEngine:
    def __init__(self, config: FusionConfig | None = None) -> None:
        self.config = config or FusionConfig()

    def fuse(self, fragments: Iterable[F], budget: int) -> FusionResult[F]:
        """The most relevant fragments that fit, best first, whatever their order was."""
        offered = sorted(fragments, key=_rank)
        sizeable = [each for each in offered if each.token_count >= self.config.min_fragment_tokens]
        distinct = _distinct(sizeable)
        deepest = _deepest(distinct)
        packed = pack(sorted(deepest, key=_rank), budget)
        kept = _trim_to_budget(packed, budget) if self.config.overage_guard_enabled else packed
        return FusionResult(
            fragments=kept,
            total_tokens=sum(map(_size, kept)),
            input_count=len(offered),
            dedup_count=len(sizeable) - len(distinct),
            depth_resolved_count=len(distinct) - len(deepest),
            dropped_by_overage_guard=len(packed) - len(kept),
        )


def pack(ranked: Iterable[F], budget: int) -> list[F]:
    """Take fragments in order by their declared sizes, skipping those that do not fit."""
    packed = []
    for fragment in ranked:
        if fragment.token_count <= budget:
            packed.append(fragment)
            budget -= fragment.token_count
    return packed


def _rank(fragment: ContextFragment) -> tuple[float, int, int, str, str]:
    return -fragment.relevance, -fragment.depth, fragment.token_count, fragment.uri, repr(fragment)


def _size(fragment: ContextFragment) -> int:
    return max(fragment.token_count, count_tokens(fragment.content))


def _distinct(ranked: list[F]) -> list[F]:
    """Drop repeats, keeping the deepest, and of those the most relevant."""
    first: dict[tuple[str, str], F] = {}
    for fragment in sorted(ranked, key=lambda each: -each.depth):
        first.setdefault((fragment.uri, fragment.content), fragment)
    return list(first.values())


def _deepest(fragments: list[F]) -> list[F]:
    depths = {each.uri: each.depth for each in sorted(fragments, key=lambda each: each.depth)}
    return [each for each in fragments if each.depth == depths[each.uri]]


def _trim_to_budget(packed: list[F], budget: int) -> list[F]:
    kept, total = list(packed), sum(map(_size, packed))
    while kept and total > budget:
        total -= _size(kept.pop())
    return kept
