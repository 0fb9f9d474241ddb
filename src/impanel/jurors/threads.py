"""Running blocking work off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


async def abandonable(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Like `asyncio.to_thread`, but neither Ctrl-C nor a time limit waits for the work to end."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work(*args, **kwargs))
        except BaseException as error:  # noqa: BLE001 - raised again in whoever awaits it
            result.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return await asyncio.wrap_future(result)


async def shielded(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Run a write in a thread. A cancellation waits for it to end; a second one does not.

    If the write then fails, its error is raised in place of the cancellation.
    """
    task = asyncio.ensure_future(abandonable(work, *args, **kwargs))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await task
        raise
