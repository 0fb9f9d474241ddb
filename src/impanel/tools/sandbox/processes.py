"""A process's descendants and their memory, from Linux's /proc. Elsewhere there are none."""

import os
import re
import select
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_OWN_MEMORY = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+) kB", re.MULTILINE)


def descendants(root: int) -> list[int]:
    children = defaultdict(list)
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):  # it has just ended
            parent = (process / "stat").read_bytes().rpartition(b")")[2].split()[1]
            children[int(parent)].append(int(process.name))
    found = children.pop(root, [])
    for pid in found:
        found += children.pop(pid, [])
    return found


def wait_for_end(pid: int, seconds: float = 5) -> None:
    """Wait for a process that is not our child."""
    # It may be gone already.
    with suppress(OSError), os.fdopen(os.pidfd_open(pid), "rb", buffering=0) as process:
        waiting = select.poll()
        waiting.register(process, select.POLLIN)
        waiting.poll(seconds * 1000)


def memory(pids: Iterable[int]) -> int:
    """The bytes in use. Not the address space, of which Go, Java and node reserve gigabytes."""
    kilobytes = 0
    for pid in pids:
        with suppress(OSError):
            status = Path(f"/proc/{pid}/status").read_bytes()
            kilobytes += sum(map(int, _OWN_MEMORY.findall(status)))
    return kilobytes * 1024
