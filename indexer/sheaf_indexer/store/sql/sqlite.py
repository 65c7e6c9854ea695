"""The database as one SQLite file, which any number of processes may share."""

from __future__ import annotations

import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from sheaf import fork_guard
from sheaf.cancellation import raise_if_cancelled
from sheaf.errors import Reason, SheafError
from sheaf_indexer.store.sql.pool import Pool
from sheaf_indexer.store.sql.protocol import Row, Transaction

_BUSY_SECONDS = 120
_GLANCE_SECONDS = 0.2
# For `RETURNING`.
_LEAST_VERSION = (3, 35)
_LONGEST_CHECKPOINT_SECONDS = 5.0
_STATEMENTS_KEPT = 256


class _Connection(sqlite3.Connection):
    def run(self, sql: str, *values: object) -> list[Row]:
        return self.execute(sql, values).fetchall()

    def stream(self, sql: str, *values: object) -> Iterator[Row]:
        return self.execute(sql, values)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        self.executemany(sql, rows)

    def run_impatiently(self, sql: str) -> list[Row]:
        """Waits only a moment for other processes."""
        self.run(f"PRAGMA busy_timeout = {_GLANCE_SECONDS * 1000:.0f}")
        try:
            return self.run(sql)
        finally:
            self.run(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")

    def begin_writing(self) -> None:
        """SQLite's own wait cannot be interrupted, and would outlast both the caller and a drain."""
        give_up = time.monotonic() + _BUSY_SECONDS
        while True:
            raise_if_cancelled()
            try:
                self.run_impatiently("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY") or time.monotonic() > give_up:
                    raise


class SqliteDatabase:
    is_server = False

    def __init__(self, path: Path, *, shared: bool = True) -> None:
        """A file that is not `shared`, such as a backup, stays one file with nothing beside it."""
        if sqlite3.sqlite_version_info < _LEAST_VERSION:
            raise SheafError(
                Reason.STORE_UNUSABLE,
                f"this Python has SQLite {sqlite3.sqlite_version}, and Sheaf needs 3.35 or later; "
                "use a newer build of Python, or --database-url",
            )
        self._path = path
        self._checkpoint_seconds, self._checkpointed = _GLANCE_SECONDS, -1
        self._pool = Pool(self._connect)
        fork_guard.before_fork[self] = SqliteDatabase.close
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

    def scrub(self, *, rewrite_up_to: float = 0) -> bool:
        """`secure_delete` zeroes a deleted row. Copies stay in the WAL, and sometimes in a page it moved from."""
        with self._writer, self._connection() as connection:
            if not self._empty_log(connection):
                return False
            if self._path.stat().st_size <= rewrite_up_to:
                connection.run("VACUUM")
                return self._empty_log(connection)
            return True

    def copy_to(self, path: Path) -> None:
        with self._connection() as connection:
            connection.run("VACUUM INTO ?", str(path))

    def close(self) -> None:
        self._pool.close_idle()

    def _empty_log(self, connection: _Connection) -> bool:
        """Truncates the WAL. That blocks writers until current reads end, for longer after each failure."""
        _, logged, checkpointed = connection.run("PRAGMA wal_checkpoint(PASSIVE)")[0]
        stalled, self._checkpointed = self._checkpointed == checkpointed < logged, checkpointed
        # One read has lasted since the last try, as a backup does. Writers are not made to wait for that.
        if stalled:
            return False
        give_up = time.monotonic() + self._checkpoint_seconds
        while (result := connection.run_impatiently("PRAGMA wal_checkpoint(TRUNCATE)")[0])[0]:
            if time.monotonic() > give_up:
                self._checkpoint_seconds = min(3 * self._checkpoint_seconds, _LONGEST_CHECKPOINT_SECONDS)
                self._checkpointed = result[2]
                return False
        self._checkpoint_seconds, self._checkpointed = _GLANCE_SECONDS, -1
        return True

    @contextmanager
    def _connection(self) -> Iterator[_Connection]:
        try:
            with fork_guard.postponed(), self._pool.connection() as connection:
                yield connection
        except sqlite3.DatabaseError as error:
            raise self._explained(error) from error

    def _connect(self) -> _Connection:
        connection = sqlite3.connect(
            self._path,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            factory=_Connection,
            cached_statements=_STATEMENTS_KEPT,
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
