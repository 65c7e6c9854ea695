"""The database as one SQLite file, which any number of processes may share."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from sheaf.errors import Reason, SheafError
from sheaf.rpc.calls import stop_if_abandoned
from sheaf_indexer.store.database import Row, Transaction
from sheaf_indexer.store.pool import Pool

_BUSY_SECONDS = 120
_GLANCE_SECONDS = 0.2


class _Connection(sqlite3.Connection):
    def run(self, sql: str, *values: object) -> list[Row]:
        return self.execute(sql, values).fetchall()

    def stream(self, sql: str, *values: object) -> Iterator[Row]:
        return self.execute(sql, values)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.executemany(sql, rows)

    def run_impatiently(self, sql: str) -> None:
        """Waits only a moment for other processes."""
        self.run(f"PRAGMA busy_timeout = {_GLANCE_SECONDS * 1000:.0f}")
        try:
            self.run(sql)
        finally:
            self.run(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def begin_writing(self) -> None:
        """SQLite's own wait cannot be interrupted, and would outlast both the caller and a drain."""
        give_up = time.monotonic() + _BUSY_SECONDS
        while True:
            stop_if_abandoned()
            try:
                return self.run_impatiently("BEGIN IMMEDIATE")
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                    raise


class SqliteDatabase:
    def __init__(self, path: Path, *, shared: bool = True) -> None:
        """A file that is not `shared`, such as a backup, stays one file with nothing beside it."""
        self._path = path
        self._pool = Pool(self._connect)
        # SQLite makes a waiting writer poll; this lets the process's own writers queue.
        self._writer = threading.Lock()
        if not shared:
            return
        # The switch to WAL fails at once, without waiting, if another process is making it too.
        with FileLock(f"{path}.lock"), self._connection() as connection:
            if not connection.run("PRAGMA page_count")[0][0]:
                connection.run("PRAGMA page_size = 8192")
                connection.run("PRAGMA journal_mode = WAL")

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._connection() as connection:
            connection.execute("BEGIN")
            yield connection

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._writer, self._connection() as connection:
            connection.begin_writing()
            yield connection
            connection.execute("COMMIT")

    def has_table(self, transaction: Transaction, name: str) -> bool:
        return bool(transaction.run("SELECT 1 FROM sqlite_master WHERE name = ?", name))

    def scrub(self) -> None:
        with self._writer, self._connection() as connection:
            # Writers wait meanwhile, so a long read is not waited for.
            connection.run_impatiently("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._pool.close_idle()

    @contextmanager
    def _connection(self) -> Iterator[_Connection]:
        try:
            with self._pool.connection() as connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error

    def _connect(self) -> _Connection:
        connection = sqlite3.connect(
            self._path, _BUSY_SECONDS, isolation_level=None, check_same_thread=False, factory=_Connection
        )
        connection.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
        return connection

    def _explained(self, error: sqlite3.DatabaseError) -> Exception:
        name = getattr(error, "sqlite_errorname", "")
        if name in ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
            problem = f"the disk that holds the store is full or failing ({error}); nothing was written"
            return SheafError(Reason.DISK_FULL, problem)
        if name.startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_IOERR", "SQLITE_PROTOCOL")):
            return SheafError(Reason.UNAVAILABLE, f"the store does not answer ({error}); try again")
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_CANTOPEN", "SQLITE_READONLY")):
            problem = (
                f"cannot use the store {self._path} ({error}); check its permissions, or restore a backup"
            )
            return SheafError(Reason.STORE_UNUSABLE, problem)
        return RuntimeError(name)
