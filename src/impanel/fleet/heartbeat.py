"""Running a job on an event loop of its own, so that nothing in it can delay the heartbeat."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Executor
from typing import Any, TypeVar

from temporalio import activity

T = TypeVar("T")

BEAT_SECONDS = 2
_POLL_SECONDS = 0.25


async def with_heartbeat(threads: Executor, job: Coroutine[Any, Any, T]) -> T:
    """Run a job in a thread and send heartbeats. If cancelled, stop the job and wait for it."""
    stop = threading.Event()
    done = asyncio.wrap_future(threads.submit(asyncio.run, _until(stop, job)))
    while not done.done():
        activity.heartbeat()
        try:
            await asyncio.wait([done], timeout=BEAT_SECONDS / 2)
        except asyncio.CancelledError:
            stop.set()
    return done.result().result()


async def _until(stop: threading.Event, job: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    """Run the job until it ends or `stop` is set, and return its finished task."""
    task = asyncio.create_task(job)
    while not (task.done() or stop.is_set()):
        await asyncio.wait([task], timeout=_POLL_SECONDS)
    task.cancel()
    await asyncio.wait([task])
    return task
