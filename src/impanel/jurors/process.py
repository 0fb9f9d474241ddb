"""Running a juror's program, with a limit on its output and no process left behind."""

import asyncio
import errno
import os
import signal
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from impanel.domain.calls import MAX_ANSWER_BYTES, CallFailure, FailureKind
from impanel.domain.text import decode

_STDERR_KEPT = 64_000
_PIPE_GRACE_SECONDS = 2.0
# Its input closes when impanel ends, even by SIGKILL. Unlike PR_SET_PDEATHSIG, this reaches the
# program's own children, and works on macOS.
_WATCHDOG = 'read group && { read _; kill -s KILL -- "-$group"; }'


class ArgumentsTooLong(CallFailure):
    """The system refused a command line of this size."""


@dataclass(frozen=True, slots=True)
class ProcessResult:
    code: int  # negative for a signal
    stdout: bytes
    stderr: bytes  # only the end of a long one

    @property
    def error_tail(self) -> str:
        """The end of the program's error output, on one line, for a message."""
        return " ".join(decode(self.stderr.strip() or self.stdout).split())[-500:]


async def run(
    argv: Sequence[str],
    *,
    env: Mapping[str, str],
    cwd: str | Path,
    stdin: bytes = b"",
    limit: int = MAX_ANSWER_BYTES,
) -> ProcessResult:
    """Run a program with only `env`, in a session of its own, which ends when this call does.

    Raises `CallFailure` if it cannot start, or prints more than `limit` bytes. The caller
    cancels it on a timeout.
    """
    with _watchdog() as watchdog:
        child = _Child(watchdog, limit)
        try:
            transport, _ = await asyncio.get_running_loop().subprocess_exec(
                lambda: child, *argv, env=dict(env), cwd=cwd, start_new_session=True
            )
        except (OSError, ValueError) as error:
            raise _cannot_start(argv[0], error) from error
        try:
            pipe = cast(asyncio.WriteTransport, transport.get_pipe_transport(0))
            pipe.write(stdin)
            pipe.close()
            await child.exited.wait()
            with suppress(TimeoutError):  # a daemon that left the group may hold the pipes
                await asyncio.wait_for(child.drained.wait(), _PIPE_GRACE_SECONDS)
        finally:
            child.end_group()
            try:
                await child.exited.wait()
            finally:
                transport.close()
    if len(child.stdout) > limit:
        raise CallFailure(f"{argv[0]} printed more than the limit of {limit / 1e6:g} MB")
    return ProcessResult(transport.get_returncode() or 0, bytes(child.stdout), bytes(child.stderr))


class _Child(asyncio.SubprocessProtocol):
    def __init__(self, watchdog: IO[bytes], limit: int) -> None:
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.exited = asyncio.Event()
        self.drained = asyncio.Event()
        self._watchdog = watchdog
        self._limit = limit
        self._group: int | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._group = cast(asyncio.SubprocessTransport, transport).get_pid()
        self._watchdog.write(b"%d\n" % self._group)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr = (self.stderr + data)[-_STDERR_KEPT:]
        elif len(self.stdout) <= self._limit:
            self.stdout += data
        if len(self.stdout) > self._limit:
            self.end_group()

    def process_exited(self) -> None:
        self.end_group()
        self.exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    def end_group(self) -> None:
        group, self._group = self._group, None
        if group is not None:
            with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of zombies
                os.killpg(group, signal.SIGKILL)


@contextmanager
def _watchdog() -> Iterator[IO[bytes]]:
    """Start a shell that kills the process group written to this pipe if impanel dies first."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={},
        start_new_session=True,
    ) as shell:
        assert shell.stdin is not None
        try:
            yield shell.stdin
        finally:
            shell.kill()


def _cannot_start(program: str, error: OSError | ValueError) -> CallFailure:
    if isinstance(error, ValueError):
        return CallFailure(f"cannot start {program}: {error}")
    if error.errno == errno.E2BIG:
        return ArgumentsTooLong(f"cannot start {program}: its arguments are too long")
    if error.errno == errno.ENOENT and error.filename == program:
        return CallFailure(
            f"{program} was not found; install it, or correct `command`", FailureKind.UNAVAILABLE
        )
    return CallFailure(f"cannot start {program}: {error.strerror}")
