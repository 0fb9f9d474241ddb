"""The journal, which stores runs, the models' answers and their costs."""

from impanel.journal.budget import Budget, Caps, OverBudget
from impanel.journal.codec import digest, dump, load
from impanel.journal.database import JournalError
from impanel.journal.journal import Journal, RunRow, Spend
from impanel.journal.run import Reply, Run, open_run

__all__ = [
    "Budget",
    "Caps",
    "Journal",
    "JournalError",
    "OverBudget",
    "Reply",
    "Run",
    "RunRow",
    "Spend",
    "digest",
    "dump",
    "load",
    "open_run",
]
