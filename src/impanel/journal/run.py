"""One run's use of the journal. If the journal fails, the run warns and goes on."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import TypeVar

from impanel.domain.calls import Answer, ToolCall
from impanel.domain.errors import InputError
from impanel.journal.codec import UnreadableRecord
from impanel.journal.database import JournalError
from impanel.journal.journal import Journal, RunRow, Spend
from impanel.journal.lease import Lease

T = TypeVar("T")
_LONGEST_PAUSE = 1.0  # seconds between two tries for the lease


@dataclass(frozen=True)
class Reply:
    """A stored answer, with the tool calls that a program made on its way to it."""

    answer: Answer
    served: tuple[ToolCall, ...] = ()


class Run:
    def __init__(self, row: RunRow, warn: Callable[[str], None], *, cache: bool = False) -> None:
        self.row = row
        self.resumed = False
        self._warn = warn
        self._cache = cache
        self._journal: Journal | None = None
        self._lease: Lease | None = None
        self._required = False
        self._warned_of_record = False
        self._failure: JournalError | None = None

    @property
    def id(self) -> str:
        return self.row.id

    async def wait_for_turn(self, deadline: float, on_wait: Callable[[], None]) -> None:
        """Wait while another process or thread works on this run, but not past `deadline`.

        The turn lasts until `open_run` ends, so a second call returns at once.
        """
        lease, pause = self._lease, 0.0
        if lease is None or lease.taken:
            return
        while self._try(lambda _: lease.take()) is False and time.monotonic() < deadline:
            if not pause:
                on_wait()
            pause = min(pause + 0.05, _LONGEST_PAUSE)
            await asyncio.sleep(pause)
        if spent := self._try(lambda journal: journal.spent(self.id)):  # by the other one too
            self.row = replace(self.row, usd=spent)

    def require_ledger(self) -> None:
        """Make any failure of the journal an error, for a limit on what all runs spend."""
        if self._failure:
            raise JournalError(
                f"max_total_cost cannot be kept without the journal: {self._failure}"
            )
        self._required = True

    def stored(self, key: str, shape: type[T]) -> T | None:
        """A model's reply or a proof's result that this run holds; with `cache`, any run."""
        return self._try(lambda journal: journal.answer(self.id, key, shape, any_run=self._cache))

    def store(self, key: str, answer: object) -> None:
        self._try(lambda journal: journal.store_answer(self.id, key, answer))

    def record_spend(self, spend: Spend, *, total_cap: Decimal | None = None) -> bool:
        return (
            self._try(lambda journal: journal.record_spend(spend, total_cap=total_cap)) is not False
        )

    def spent_by_all(self) -> Decimal:
        return self._try(lambda journal: journal.total()) or Decimal(0)

    def put(self, kind: str, value: object) -> None:
        self._try(lambda journal: journal.put(self.id, kind, value))

    def get(self, kind: str, shape: type[T]) -> T | None:
        return self._try(lambda journal: journal.get(self.id, kind, shape))

    def end(self, verdict: str, *, finished: bool) -> None:
        """A run that is not `finished` is resumed by the next one with its key."""
        self._try(lambda journal: journal.end(self.id, verdict, finished=finished))

    def _try(self, operation: Callable[[Journal], T]) -> T | None:
        try:
            return operation(self._journal) if self._journal else None
        except JournalError as error:
            if isinstance(error, UnreadableRecord) and not self._required:
                if not self._warned_of_record:  # the journal stays open: the ledger must count
                    self._warn(f"{error}. This run goes on without it, and any other like it.")
                self._warned_of_record = True
            else:
                self._drop_journal(error)
            return None

    def _drop_journal(self, error: JournalError) -> None:
        if self._required:
            raise error
        self._journal, self._failure = None, error
        self._warn(
            f"{error}. This run goes on without it, so it cannot be resumed. "
            "Repair or remove the file, or name a folder with --cache-dir."
        )


@contextmanager
def open_run(
    new: RunRow,
    warn: Callable[[str], None],
    *,
    folder: Path | None = None,
    resume: str | None = None,
    cache: bool = False,
) -> Iterator[Run]:
    """Resume the run named by `resume`, else an unfinished one with the same key, else `new`."""
    run = Run(new, warn, cache=cache)
    # A fleet's budget lives in its shared journal, so no worker may spend without it.
    run._required = resume is not None or bool(Journal.shared_url(folder))
    journal = None
    try:
        try:
            run._journal = journal = Journal.open(folder)
            run.row = journal.find(resume) if resume else journal.begin(new)
            run._lease = Lease(journal, run.id)
        except JournalError as error:
            run._drop_journal(error)
        if run.row.key != new.key:
            raise InputError(
                f"run {run.id} was of another change or another panel ({run.row.label}), "
                "so it cannot be resumed; leave out --resume"
            )
        run.resumed = run.id != new.id
        yield run
    finally:
        if run._lease:
            run._lease.release()
        if journal:
            journal.close()
