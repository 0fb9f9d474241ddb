"""The providers' libraries take seconds to import: only the seated ones are, in a thread."""

import asyncio
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import TypeVar

from impanel.config import AgentSpec
from impanel.domain.collector import lasting_objects
from impanel.jurors.api.providers import provider_of

T = TypeVar("T")


class _Loader:
    """One thread: two that import the same packages only contend.

    A forked child has none of its parent's threads, so it gets a new one. The fork waits for the
    job in hand, whose modules would otherwise stay half imported and locked.
    """

    def __init__(self) -> None:
        self._renew()
        os.register_at_fork(
            before=lambda: self._working.acquire(),
            after_in_parent=lambda: self._working.release(),
            after_in_child=self._renew,
        )

    def submit(self, job: Callable[..., T], *arguments: object) -> Future[T]:
        def work() -> T:
            with self._working:
                return job(*arguments)

        return self._thread.submit(work)

    def _renew(self) -> None:
        self._thread = ThreadPoolExecutor(1, "impanel-imports")
        self._working = threading.RLock()


LOADER = _Loader()


def warm_up(spec: AgentSpec) -> None:
    for wire in provider_of(spec).wires:
        LOADER.submit(load, wire)  # a failure recurs, and is raised, at the call


async def warmed_up() -> None:
    """Wait for the imports that were started, so that no call's timeout is spent on them."""
    await asyncio.wrap_future(LOADER.submit(lambda: None))


@cache
def load(wire: str) -> ModuleType:
    with lasting_objects():
        module = import_module(f"impanel.jurors.api.{wire}")
        import_module("impanel.jurors.api.session")
    return module
