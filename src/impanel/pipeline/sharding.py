"""Cutting a change into shards, and finding the repository's code that is sent with each."""

import asyncio
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from impanel.change import Change, Shard, cut, render
from impanel.config import DiffConfig, JuryConfig
from impanel.config.rules import is_rules_file
from impanel.domain.calls import BYTES_PER_TOKEN
from impanel.domain.diff import FileChange
from impanel.domain.errors import InputError
from impanel.domain.review import ContextUse
from impanel.git import GitError, Tree
from impanel.jurors.threads import abandonable
from impanel.jury.related import RelatedCode

_CONTEXTS_AT_ONCE = 4
_WIDENING_SHARE = 0.5  # of the budget
_OUT_OF_TIME = "Context skipped: total_timeout ran out while it was gathered"


@dataclass(frozen=True)
class ShardContext:
    """A shard as models are sent it, and the repository's code beside it."""

    shard: Shard
    related: RelatedCode = field(default_factory=RelatedCode)
    skipped: tuple[str, ...] = ()

    @property
    def used(self) -> list[ContextUse]:
        return [
            ContextUse(it.path, it.start_line, it.end_line, it.strategy, it.reason)
            for it in self.related.fragments
        ]


def cut_shards(files: Sequence[FileChange], limits: DiffConfig) -> tuple[Shard, ...]:
    size = _size(files)
    if size <= limits.max_bytes:
        return (Shard.of(files),) if files else ()
    if not limits.chunk:
        raise InputError(
            f"the diff is {size:,} bytes after filtering, over max_bytes ({limits.max_bytes:,})"
            ": pass --chunk to review it in parts, raise --max-diff-bytes, or --exclude files"
        )
    return cut(files, limits.chunk_max_bytes or limits.max_bytes)


async def gather_contexts(
    change: Change,
    head: Tree,
    shards: Sequence[Shard],
    config: JuryConfig,
    *,
    visible: Callable[[str], bool],
    redact: Callable[[str, str], str],
    condensed: Collection[str],
) -> list[ShardContext]:
    """Widen each shard's hunks, and spend the rest of its budget on related code.

    A file that is `condensed`, or cut over several shards, keeps its hunks as they are.
    """
    from impanel.context import StrategyCoordinator, gather
    from impanel.context.files import FileReader
    from impanel.context.gathering import budget_for
    from impanel.context.widening import widen

    few, coordinator = asyncio.Semaphore(_CONTEXTS_AT_ONCE), StrategyCoordinator()
    pieces = Counter(file.path for shard in shards for file in shard.files)
    limit = (len(shards) > 1 and config.diff.chunk_max_bytes) or config.diff.max_bytes

    def wanted(path: str) -> bool:
        return visible(path) and not is_rules_file(path)

    def around(shard: Shard) -> ShardContext:
        budget, size = budget_for(shard.files, config.context), _size(shard.files)
        room = min(int(budget * BYTES_PER_TOKEN * _WIDENING_SHARE), limit - size)
        whole = [it for it in shard.files if pieces[it.path] == 1 and it.path not in condensed]
        try:
            wide = widen(whole, FileReader(head, visible), redact, room)
        except GitError as error:
            return ShardContext(shard, skipped=(f"Context skipped: all context: {error}",))
        files = [wide.get(file.path, file) for file in shard.files]
        if (widened := _size(files)) > limit:  # by the longer headers of its hunks
            files, widened = list(shard.files), size
        budget -= max(widened - size, 0) // BYTES_PER_TOKEN
        found = gather(
            change,
            files,
            budget,
            visible=wanted,
            redact=redact,
            coordinator=coordinator,
            frugal=not config.context.has_budget,
        )
        return ShardContext(
            Shard.of(files),
            RelatedCode(found.fragments, found.undefined),
            tuple(f"Context skipped: {what}" for what in found.skipped),
        )

    async def in_turn(shard: Shard) -> ShardContext:
        async with few:
            return await abandonable(around, shard)

    try:
        async with asyncio.timeout(config.total_timeout):
            return await asyncio.gather(*map(in_turn, shards))
    except TimeoutError:
        return [ShardContext(shard, skipped=(_OUT_OF_TIME,)) for shard in shards]


def _size(files: Sequence[FileChange]) -> int:
    return sum(len(render([file]).encode()) for file in files)
