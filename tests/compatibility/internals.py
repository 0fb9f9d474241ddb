"""All that these tests import from outside the public surface. After a rename, mend it here."""

from impanel.config.trust import is_remembered, require_trust, trust
from impanel.journal import Journal, JournalError, Reply, dump, load
from impanel.pulls.markers import (
    read_state,
    read_thread,
    recover_state,
    summary_marker,
    thread_marker,
)
from impanel.tools.checking import CheckResult

__all__ = [
    "CheckResult",
    "Journal",
    "JournalError",
    "Reply",
    "dump",
    "is_remembered",
    "load",
    "read_state",
    "read_thread",
    "recover_state",
    "require_trust",
    "summary_marker",
    "thread_marker",
    "trust",
]
