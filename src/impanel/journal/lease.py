"""A lease on a run, so that identical runs take turns and each call is made once.

A lease and not a lock: it is the same on SQLite and PostgreSQL, needs no connection of its own,
and is lost by a holder that is frozen or whose machine is gone.
"""

import os
import secrets
import socket
import threading
import time
from contextlib import suppress

from impanel.journal.database import JournalError
from impanel.journal.journal import Journal

LEASE_SECONDS = 15
_KIND = "lease"  # of record: "machine process token time"


class Lease:
    def __init__(self, journal: Journal, run: str) -> None:
        self._journal = journal
        self._run = run
        self._holder = f"{socket.gethostname()} {os.getpid()} {secrets.token_hex(8)}"
        self._released = threading.Event()
        # In a thread, so that it is renewed while long work holds up the event loop.
        self._renewer = threading.Thread(target=self._renew, name="impanel-lease", daemon=True)

    @property
    def taken(self) -> bool:
        return self._renewer.ident is not None

    def take(self) -> bool:
        """Take the lease unless another holds it, and keep it until `release`."""
        if self._claim():
            self._renewer.start()
        return self.taken

    def release(self) -> None:
        if self.taken:
            self._released.set()
            self._renewer.join()
            with suppress(JournalError):  # then it expires
                self._journal.swap(self._run, _KIND, None, self._is_ours)

    def _claim(self) -> bool:
        return self._journal.swap(self._run, _KIND, f"{self._holder} {time.time()}", self._is_free)

    def _renew(self) -> None:
        while not self._released.wait(LEASE_SECONDS / 3):
            with suppress(JournalError):  # the run reports that at its next use of the journal
                self._claim()

    def _is_ours(self, lease: str) -> bool:
        return lease.startswith(self._holder)

    def _is_free(self, lease: str) -> bool:
        try:
            machine, process, _, renewed = lease.rsplit(" ", 3)
            expired = abs(time.time() - float(renewed)) > LEASE_SECONDS  # or a clock was set back
            killed = machine == socket.gethostname() and not _exists(int(process))
        except ValueError as error:
            raise JournalError("a stored lease is damaged") from error
        return self._is_ours(lease) or expired or killed


def _exists(process: int) -> bool:
    try:
        os.kill(process, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
