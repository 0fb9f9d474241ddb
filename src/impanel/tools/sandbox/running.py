"""Holding a program to its limits on time, memory and output."""

import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from impanel.tools.sandbox.processes import descendants, memory

_TICK_SECONDS = 0.1
_GRACE_SECONDS = 5


@dataclass(frozen=True, slots=True)
class Limits:
    seconds: float = 600
    memory_bytes: int = 4 * 1024**3  # of all its processes together
    output_bytes: int = 64_000  # kept: half from the start and half from the end


@dataclass(frozen=True, slots=True)
class Result:
    exit_code: int
    output: str  # standard output and error as they came; not redacted
    seconds: float
    stopped: str | None = None  # why it was ended: "time", "memory" or "request"

    @property
    def passed(self) -> bool:
        return self.exit_code == 0 and self.stopped is None


class _CapturedOutput:
    """The start and the end of a stream, where the first error and the summary are."""

    def __init__(self, limit: int) -> None:
        self._half = limit // 2
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        excess = max(0, len(self._kept) - 2 * self._half)
        del self._kept[self._half : self._half + excess]
        self._dropped += excess

    def text(self) -> str:
        gap = b"\n[%d bytes left out]\n" % self._dropped if self._dropped else b""
        return (self._kept[: self._half] + gap + self._kept[self._half :]).decode(errors="replace")


def run_limited(
    argv: Sequence[str], env: Mapping[str, str], cwd: Path, limits: Limits, stop: Event
) -> Result:
    started, output = time.monotonic(), _CapturedOutput(limits.output_bytes)
    with subprocess.Popen(
        argv,
        env=env,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    ) as process:
        try:
            stopped = _watch(process, output, limits, stop)
        finally:
            _end(process)
    return Result(process.returncode, output.text(), time.monotonic() - started, stopped)


def _watch(
    process: subprocess.Popen[bytes], output: _CapturedOutput, limits: Limits, stop: Event
) -> str | None:
    assert process.stdout is not None
    measured = started = time.monotonic()
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdout, selectors.EVENT_READ)
        while True:
            ended = process.poll() is not None
            ready = selector.select(0 if ended else _TICK_SECONDS)
            if data := (os.read(process.stdout.fileno(), 1 << 16) if ready else b""):
                output.add(data)
            elif ended:
                return None
            elif ready:  # it closed its output
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_TICK_SECONDS)
            now = time.monotonic()
            if stop.is_set():
                return "request"
            if now - started > limits.seconds:
                return "time"
            if now - measured > _TICK_SECONDS:
                measured = now
                if memory([process.pid, *descendants(process.pid)]) > limits.memory_bytes:
                    return "memory"


def _end(process: subprocess.Popen[bytes]) -> None:
    """End a process, by SIGTERM first: a back end then also ends those that left its group."""
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
