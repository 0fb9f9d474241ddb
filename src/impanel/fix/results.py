"""The results of a fix's checks and proofs, each of which is run only once."""

from collections.abc import Callable
from threading import Event
from typing import TypeVar, cast

from impanel.journal import Run, digest

T = TypeVar("T")
CHECK = "check "  # how the kind of a check's or a proof's record begins


class Results:
    """Keeps them in the journal, so that a resumed run sends the same output to its fixer."""

    def __init__(self, run: Run, stop: Event) -> None:
        self._run = run
        self._stop = stop
        self._known: dict[str, object] = {}  # also where the journal has failed

    def has(self, key: tuple[object, ...]) -> bool:
        return _kind(key) in self._known

    def once(self, key: tuple[object, ...], shape: type[T], run: Callable[[], T]) -> T:
        kind = _kind(key)
        if (result := self._known.get(kind) or self._run.get(kind, shape)) is None:
            result = run()
            if not self._stop.is_set():  # one that was cut short is not stored
                self._run.put(kind, result)
        return cast(T, self._known.setdefault(kind, result))


def _kind(key: tuple[object, ...]) -> str:
    return f"{CHECK}{digest(*key)}"
