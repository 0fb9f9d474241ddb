"""Running a review at the command line, for `review` and `demo`."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from impanel.api import review_target
from impanel.change import Change
from impanel.cli.output import OutputFlags
from impanel.cli.settings import TerminalSettings
from impanel.pipeline.options import RunOptions
from impanel.pipeline.review import ReviewResult

if TYPE_CHECKING:
    from impanel.pulls.target import ForgeTarget

T = TypeVar("T")


def run(work: Coroutine[Any, Any, T]) -> T:
    """Run async work. A CI runner's SIGTERM cancels it as Ctrl-C does, so no child is left."""

    results: list[T] = []  # not the main task's result, of which `asyncio.run` makes a long `repr`

    async def until_terminated() -> None:
        task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()
        # Not by way of SIGINT, which a job that was started in the background ignores.
        before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            results.append(await task)
        finally:
            signal.signal(signal.SIGTERM, before)

    try:
        asyncio.run(until_terminated())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None
    return results[0]


def review_and_show(
    target: "Change | ForgeTarget",
    options: RunOptions,
    source: TerminalSettings,
    output: OutputFlags,
) -> ReviewResult:
    with output.display(lambda: source.loaded) as observe:
        return run(review_target(target, options, source, observe))
