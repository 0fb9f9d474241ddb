"""Tuning the garbage collector, which only a process that is ours may do."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

process_is_ours = False  # set by the command; as a library, we leave the host's collector alone


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Keep the collector off the objects made here, since they all live on."""
    if not process_is_ours:
        yield
        return
    gc.disable()
    try:
        yield
        gc.freeze()
    finally:
        gc.enable()
