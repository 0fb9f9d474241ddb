"""All that these tests import from outside the public surface. After a rename, mend it here."""

from impanel.config.trust import is_remembered, require_trust, trust
from impanel.forges.record import read_record, read_thread
from impanel.journal import Journal, Reply
from impanel.tools.checking import CheckResult

__all__ = [
    "CheckResult",
    "Journal",
    "Reply",
    "is_remembered",
    "read_record",
    "read_thread",
    "require_trust",
    "trust",
]
