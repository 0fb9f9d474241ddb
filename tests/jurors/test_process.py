import asyncio
import os
import select
import subprocess
import sys

import pytest

from impanel.domain.calls import CallFailure
from impanel.jurors import process

PATH = {"PATH": "/usr/bin:/bin"}
# The grandchild holds the FIFO open for as long as it lives.
SPAWNS = "(echo up; exec sleep 60) > fifo & "


def shell(script, **options):
    return process.run(["sh", "-c", script], env=PATH, cwd=".", **options)


@pytest.fixture
def fifo():
    """Waits for what comes next from the grandchild: its greeting, or b"" once it is dead."""
    os.mkfifo("fifo")
    end = os.open("fifo", os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([end], [], [], 20)[0], "the grandchild lives on"
        return os.read(end, 100)

    yield read
    os.close(end)


def test_input_and_output_larger_than_a_pipe():
    data = b"x" * 1_000_000
    done = asyncio.run(shell("cat; echo oops >&2; exit 7", stdin=data))
    assert (done.code, done.stdout, done.error_tail) == (7, data, "oops")


def test_a_program_need_not_read_its_input():
    assert asyncio.run(shell("echo hi", stdin=b"x" * 1_000_000)).stdout == b"hi\n"


def test_only_the_given_environment_is_passed():
    assert asyncio.run(process.run(["env"], env=PATH, cwd=".")).stdout == b"PATH=/usr/bin:/bin\n"


def test_endless_output_is_refused():
    with pytest.raises(CallFailure, match="more than the limit of 4 MB"):
        asyncio.run(shell("yes"))


def test_only_the_end_of_stderr_is_kept():
    done = asyncio.run(shell("yes | head -c 3000000 >&2; echo the cause >&2"))
    assert len(done.stderr) < 100_000
    assert done.error_tail.endswith("the cause")


def test_a_missing_program_is_named():
    with pytest.raises(CallFailure, match="no-such-program was not found"):
        asyncio.run(process.run(["no-such-program"], env=PATH, cwd="."))


def test_a_child_left_behind_is_ended_and_not_waited_for():
    assert asyncio.run(shell("sleep 600 & echo done")).stdout == b"done\n"


def test_cancelling_ends_the_whole_group(fifo):
    async def cancel():
        task = asyncio.create_task(shell(SPAWNS + "wait"))
        assert await asyncio.to_thread(fifo) == b"up\n"
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert fifo() == b""


@pytest.mark.parametrize("signal", [2, 9])
def test_the_group_does_not_outlive_us(fifo, signal):
    script = "read _; " + SPAWNS + "wait"
    code = (
        "import asyncio, signal; from impanel.jurors.process import run;"
        "signal.signal(2, signal.default_int_handler);"
        f"asyncio.run(run(['sh', '-c', {script!r}], env={PATH}, cwd='.'))"
    )
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as parent:
        assert fifo() == b"up\n"
        parent.send_signal(signal)
    assert fifo() == b""
