"""One connection to SQLite or PostgreSQL, on which the journal runs the same SQL."""

import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from impanel.domain.errors import ImpanelError

FORMAT_VERSION = 1
_TABLES = (
    """CREATE TABLE runs (
        id TEXT PRIMARY KEY, key TEXT NOT NULL, label TEXT NOT NULL, root TEXT,
        started DOUBLE PRECISION NOT NULL, finished INTEGER NOT NULL, verdict TEXT)""",
    "CREATE INDEX runs_by_key ON runs (key)",
    """CREATE TABLE records (
        run TEXT NOT NULL, kind TEXT NOT NULL, body BYTEA NOT NULL, PRIMARY KEY (run, kind))""",
    """CREATE TABLE answers (
        key TEXT NOT NULL, run TEXT NOT NULL, stored DOUBLE PRECISION NOT NULL,
        body BYTEA NOT NULL, PRIMARY KEY (key, run))""",
    """CREATE TABLE ledger (
        id TEXT PRIMARY KEY, run TEXT NOT NULL, juror TEXT NOT NULL, phase TEXT NOT NULL,
        nano_usd BIGINT NOT NULL, input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL,
        cached_tokens BIGINT NOT NULL)""",
    "CREATE INDEX ledger_by_run ON ledger (run)",
    # The ledger's sum, kept beside it so that a reservation does not read every row.
    "CREATE TABLE total (nano_usd BIGINT NOT NULL)",
    "INSERT INTO total VALUES (0)",
    f"INSERT INTO format VALUES ({FORMAT_VERSION})",
)
_BUSY_SECONDS = 10

Execute = Callable[..., list[Any]]


class JournalError(ImpanelError):
    """The journal cannot be read or written."""


class Database:
    """A connection whose transactions run one at a time, across threads and machines."""

    def __init__(self, name: str, connection: Any, errors: type[Exception]) -> None:
        self.name = name
        self._connection = connection
        self._errors = errors
        self._lock = threading.Lock()
        try:
            self._prepare()
        except JournalError:
            self.close()
            raise

    @classmethod
    def sqlite(cls, file: Path) -> "Database":
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not file.exists():  # closing a file would drop this process's locks on it
                os.close(os.open(file, os.O_CREAT | os.O_RDWR, 0o600))
            connection = sqlite3.connect(
                file, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
            _use_write_ahead_log(connection)
        except (OSError, sqlite3.Error) as error:
            raise JournalError(f"the journal at {file} cannot be used: {error}") from error
        return cls(str(file), connection, sqlite3.Error)

    @staticmethod
    @cache
    def postgresql(url: str) -> "Database":
        """The process's one connection. Transactions run one at a time, so more would not help."""
        return _PostgreSQL(url)

    @contextmanager
    def transaction(self) -> Iterator[Execute]:
        try:
            with self._lock:
                self._begin()
                try:
                    yield self._execute
                    self._connection.commit()
                finally:
                    self._connection.rollback()
        except (self._errors, OverflowError) as error:
            raise JournalError(f"the journal at {self.name} cannot be used: {error}") from error

    def execute(self, sql: str, *values: object) -> list[Any]:
        """Run one statement in a transaction of its own."""
        with self.transaction() as execute:
            return execute(sql, *values)

    def close(self) -> None:
        self._connection.close()

    def _begin(self) -> None:
        self._connection.execute("BEGIN IMMEDIATE")

    def _execute(self, sql: str, *values: object) -> list[Any]:
        cursor = self._connection.execute(sql, [_storable(value) for value in values])
        return list(cursor) if cursor.description else []

    def _prepare(self) -> None:
        with self.transaction() as execute:
            execute("CREATE TABLE IF NOT EXISTS format (version INTEGER NOT NULL)")
            stored = execute("SELECT version FROM format")
            if not stored:
                for statement in _TABLES:
                    execute(statement)
            elif stored[0][0] != FORMAT_VERSION:
                raise JournalError(
                    f"the journal at {self.name} has format {stored[0][0]}, "
                    f"which needs a newer impanel"
                )


class _PostgreSQL(Database):
    # The timeout disconnects a worker that freezes with the lock, which would block the others.
    _BEGIN = f"""BEGIN ISOLATION LEVEL READ COMMITTED;
        SET LOCAL idle_in_transaction_session_timeout = '{_BUSY_SECONDS}s';
        SELECT pg_advisory_xact_lock(hashtext('impanel'))"""

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError:
            raise JournalError("a journal in PostgreSQL needs impanel[fleet]") from None
        self._connect = partial(
            psycopg.connect,
            url,
            autocommit=True,
            connect_timeout=_BUSY_SECONDS,
            tcp_user_timeout=3 * _BUSY_SECONDS * 1000,
        )
        try:
            connection = self._connect()
        except psycopg.ProgrammingError:  # its message would repeat the password
            raise JournalError("IMPANEL_DATABASE_URL is not a PostgreSQL URL") from None
        except psycopg.Error as error:
            raise JournalError(f"the journal in PostgreSQL cannot be reached: {error}") from error
        super().__init__("PostgreSQL", connection, psycopg.Error)

    def close(self) -> None:
        """Do nothing, since the whole process shares the connection."""

    def _begin(self) -> None:
        try:
            self._connection.execute(self._BEGIN)
        except self._errors:  # the server may have restarted, and nothing has been done yet
            self._connection.close()
            self._connection = self._connect()
            self._connection.execute(self._BEGIN)

    def _execute(self, sql: str, *values: object) -> list[Any]:
        return super()._execute(sql.replace("?", "%s"), *values)


def _storable(value: object) -> object:
    """Escape bytes that are not UTF-8, which a folder's or a branch's name may hold."""
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """Switch to WAL mode, retrying while the file is busy: this ignores the busy timeout."""
    give_up = time.monotonic() + _BUSY_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("PRAGMA synchronous = NORMAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.01)
