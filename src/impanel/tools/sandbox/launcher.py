"""The program that starts a command under Landlock, and ends all that the command leaves behind.

It is run by its path and imports no package of ours, which would slow every command's start.
"""

import ctypes
import errno
import json
import os
import platform
import runpy
import signal
import struct
import sys
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

_PR_SET_PDEATHSIG, _PR_SET_SECCOMP, _PR_SET_CHILD_SUBREAPER = 1, 22, 36
_CAPABILITY_VERSION_3 = 0x20080522
# The audit number of each architecture, and its number for socket().
_ARCHITECTURES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")

_descendants = runpy.run_path(str(Path(__file__).with_name("processes.py")))["descendants"]
_libc = ctypes.CDLL(None, use_errno=True)


def main() -> NoReturn:
    rules, command = json.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2:]
    _check(_libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0))  # so that a daemon stays ours
    _check(_libc.prctl(_PR_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0))
    if os.getppid() != rules["parent"]:
        sys.exit("the process that asked for the command has ended")
    signal.signal(signal.SIGTERM, lambda number, _: _finish(128 + number))
    if (child := os.fork()) == 0:
        sys.path.append(rules["library"])
        _confine(rules["readable"], rules["listable"], rules["writable"])
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # which Python ignores
            signal.signal(number, signal.SIG_DFL)
        os.execv(command[0], command)
    while (ended := os.wait())[0] != child:
        pass
    code = os.waitstatus_to_exitcode(ended[1])
    _finish(code if code >= 0 else 128 - code)


def _finish(code: int) -> NoReturn:
    with suppress(ChildProcessError):  # none is left
        while True:
            for pid in _descendants(os.getpid()):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    os._exit(code)


def _confine(readable: list[str], listable: list[str], writable: list[str]) -> None:
    from py_landlock import AccessFs, Landlock

    rules = Landlock(strict=False)
    for path in (*readable, "/proc"):
        listing = AccessFs.READ_DIR if Path(path).is_dir() else AccessFs(0)
        rules.add_path_rule(path, access=AccessFs.READ_FILE | AccessFs.EXECUTE | listing)
    for path in listable:
        rules.add_path_rule(path, access=AccessFs.READ_DIR)
    rules.add_path_rule(*_DEVICES, access=AccessFs.READ_FILE | AccessFs.WRITE_FILE)
    rules.add_path_rule(*writable, access=~(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK))
    rules.apply()
    no_capabilities = bytes(24)
    _check(_libc.capset(struct.pack("Ii", _CAPABILITY_VERSION_3, 0), no_capabilities))
    _forbid_sockets()


def _forbid_sockets() -> None:
    """Forbid sockets with seccomp. Landlock stops TCP, but not UDP or Docker's socket."""
    architecture, socket_call = _ARCHITECTURES[platform.machine()]
    load, if_equal, if_at_least, answer = 0x20, 0x15, 0x35, 0x06
    allow, refuse = 0x7FFF0000, 0x00050000 | errno.EACCES
    steps = [  # (operation, steps to skip if true, if false, operand)
        (load, 0, 0, 4),
        (if_equal, 0, 5, architecture),
        (load, 0, 0, 0),
        (if_at_least, 3, 0, _X32_CALLS),
        (if_equal, 2, 0, socket_call),
        (if_equal, 1, 0, _IO_URING_SETUP),  # it can open sockets too
        (answer, 0, 0, allow),
        (answer, 0, 0, refuse),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program, filter_mode = struct.pack("HP", len(steps), ctypes.addressof(code)), 2
    _check(_libc.prctl(_PR_SET_SECCOMP, filter_mode, program, 0, 0))


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    main()
