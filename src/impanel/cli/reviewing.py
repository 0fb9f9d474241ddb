"""Running a review at the command line, for `review` and `demo`."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from impanel.change import Change
from impanel.cli.output import OutputFlags
from impanel.domain.review import Review
from impanel.pipeline.resolve import ResolvedConfig
from impanel.pipeline.review import close_run, conduct

T = TypeVar("T")


def run(work: Coroutine[Any, Any, T]) -> T:
    """A CI runner's SIGTERM ends the work as Ctrl-C does, so that no child process is left."""

    async def until_terminated() -> T:
        task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()
        # Not by way of SIGINT, which a job that was started in the background ignores.
        before = signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
        try:
            return await task
        finally:
            signal.signal(signal.SIGTERM, before)

    try:
        return asyncio.run(until_terminated())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None


def review_and_show(change: Change, terms: ResolvedConfig, output: OutputFlags) -> Review:
    with output.watch(terms.config) as observe:
        review = run(conduct(change, terms, observe))
    output.show(review, terms.config)
    close_run(review, terms.options)
    return review
