"""The database as a PostgreSQL schema, which any number of indexers may share."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from sheaf.errors import Reason, SheafError
from sheaf_indexer.store.sql.pool import Pool
from sheaf_indexer.store.sql.protocol import Row, Transaction

SCHEMA = "sheaf"
_SCHEMA_LOCK = int.from_bytes(b"sheaf")
_STREAMED_ROWS = 20
# A writer whose process or machine has frozen would otherwise keep its collection locked for hours.
_SILENT_WRITER_SECONDS = 60
# Without these, a server that vanishes is waited for until TCP gives up, many minutes later.
_PATIENCE = {
    "connect_timeout": 3,
    "tcp_user_timeout": 15_000,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
}
# Connections expire, since a host name may move to another server while the old one still answers.
_CONNECTION_SECONDS = 60
# How long reads use a read-only server before looking for the primary again.
_SETTLING_SECONDS = 1
_STANDBY_BY_CHOICE = ("read-only", "standby", "prefer-standby")
# What libpq means by `read-write`. It is asked each time, since a demotion need not end any session.
_IS_WRITABLE = "NOT (pg_is_in_recovery() OR current_setting('default_transaction_read_only')::boolean)"
# SET LOCAL, because a pooler gives the session to other clients between transactions.
# Every statement looks rows up by key. A new table has no statistics, and would be scanned.
_SETTINGS = f"SET LOCAL search_path = {SCHEMA}; SET LOCAL enable_seqscan = off; SET LOCAL jit = off"


class _Connection:
    def __init__(self, options: dict[str, Any]) -> None:
        self._connection = psycopg.connect(**options, autocommit=True)
        self.close = self._connection.close
        self.expiry = time.monotonic() + _CONNECTION_SECONDS
        self.is_reading = False
        ((self.is_writable, process),) = self.run(f"SELECT {_IS_WRITABLE}, pg_backend_pid()")
        # A pooler greets its clients with a made-up process id. Behind one, a statement would be prepared
        # in one session and run in another.
        if process != self._connection.info.backend_pid:
            self._connection.prepare_threshold = None

    def run(self, sql: str, *values: object) -> list[Row]:
        cursor = self._connection.execute(sql.replace("?", "%s").encode(), values or None, binary=True)
        return cursor.fetchall() if cursor.description else []

    def stream(self, sql: str, *values: object) -> Iterator[Row]:
        with self._connection.cursor("stream", binary=True) as cursor:
            cursor.itersize = _STREAMED_ROWS
            yield from cursor.execute(sql.replace("?", "%s").encode(), values)

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        if listed := list(rows):
            self._connection.cursor().executemany(sql.replace("?", "%s").encode(), listed)

    def rollback(self) -> None:
        """Commits a read that has not failed instead, since a rollback makes psycopg forget its prepared statements."""
        status = self._connection.info.transaction_status
        if self.is_reading and status == psycopg.pq.TransactionStatus.INTRANS:
            self._connection.commit()
        else:
            self._connection.rollback()

    def begin(self, *, reading: bool) -> None:
        self.is_reading = reading
        # A writer waits on its collection's row, and must then see what the writer before it did.
        begin = (
            "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
            if reading
            else "BEGIN ISOLATION LEVEL READ COMMITTED;"
            f" SET LOCAL idle_in_transaction_session_timeout = '{_SILENT_WRITER_SECONDS}s'"
        )
        cursor = self._connection.execute(f"{begin}; {_SETTINGS}; SELECT {_IS_WRITABLE}", prepare=False)
        while cursor.nextset():
            pass
        ((self.is_writable,),) = cursor.fetchall()


class PostgresDatabase:
    is_server = True

    def __init__(self, url: str) -> None:
        try:
            if not url.startswith(("postgresql://", "postgres://")):
                raise ValueError
            options = {"application_name": "sheaf", **_PATIENCE, **conninfo_to_dict(url)}
        except (ValueError, psycopg.Error):
            # The URL may hold a password, so it is not repeated.
            problem = (
                "the database URL is not valid; it looks like postgresql://user:password@host:5432/database"
            )
            raise SheafError(Reason.INVALID_ARGUMENT, problem) from None
        self._options, self._settled_until = options, 0.0
        self._wants_primary = options.get("target_session_attrs") not in _STANDBY_BY_CHOICE
        self._pool = Pool(self._connect)
        with self.write() as transaction:
            transaction.run("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)
            if not transaction.run("SELECT 1 FROM pg_namespace WHERE nspname = ?", SCHEMA):
                transaction.run(f"CREATE SCHEMA {SCHEMA}")

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._transaction(reading=True) as connection:
            yield connection

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        with self._transaction(reading=False) as connection:
            yield connection
            connection.run("COMMIT")

    def has_table(self, transaction: Transaction, name: str) -> bool:
        # Held to the transaction's end, so that indexers that start together create the tables once.
        transaction.run("SELECT pg_advisory_xact_lock(?)", _SCHEMA_LOCK)
        return bool(
            transaction.run("SELECT 1 FROM pg_tables WHERE schemaname = ? AND tablename = ?", SCHEMA, name)
        )

    def scrub(self, *, rewrite_up_to: float = 0) -> bool:
        """Dead rows are autovacuum's to remove."""
        return True

    def close(self) -> None:
        self._pool.close_idle()

    @contextmanager
    def _transaction(self, *, reading: bool) -> Iterator[_Connection]:
        try:
            with ExitStack() as stack:
                connection = stack.enter_context(self._pool.connection())
                if not self._begins_well(connection, reading=reading):
                    # Nothing has run on it yet, so it can be replaced. The pool then drops its idle ones too.
                    connection.close()
                    stack.close()
                    connection = stack.enter_context(self._pool.connection(fresh=True))
                    connection.begin(reading=reading)
                yield connection
        except psycopg.Error as error:
            raise _explained(error) from error

    def _begins_well(self, connection: _Connection, *, reading: bool) -> bool:
        """Begins a transaction. False if the connection has expired, is broken, or is to a demoted server."""
        if time.monotonic() > connection.expiry:
            return False
        try:
            connection.begin(reading=reading)
        except psycopg.OperationalError:
            return False
        if connection.is_writable or not self._wants_primary:
            return True
        return reading and time.monotonic() < self._settled_until

    def _connect(self) -> _Connection:
        """Connects to a server that accepts writes or, failing that, to one that serves reads."""
        # Asking for `read-write` first would wait twice if every host is down.
        connection = _Connection(self._options)
        if self._wants_primary and not connection.is_writable:
            with suppress(psycopg.OperationalError):
                primary = _Connection(self._options | {"target_session_attrs": "read-write"})
                connection.close()
                connection = primary
        self._settled_until = 0.0 if connection.is_writable else time.monotonic() + _SETTLING_SECONDS
        return connection


def _explained(error: psycopg.Error) -> Exception:
    cause = str(error).partition("\n")[0]
    if isinstance(error, psycopg.errors.DiskFull):
        return SheafError(Reason.DISK_FULL, "PostgreSQL's disk is full; nothing was written")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return SheafError(
            Reason.STORE_UNUSABLE, f"PostgreSQL refuses ({cause}); let this user own the schema {SCHEMA}"
        )
    if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
        problem = "PostgreSQL is read-only; try again, or name the primary in the database URL"
        return SheafError(Reason.UNAVAILABLE, problem)
    silenced = psycopg.errors.IdleInTransactionSessionTimeout
    if isinstance(error, (psycopg.OperationalError, psycopg.InterfaceError, silenced)):
        return SheafError(Reason.UNAVAILABLE, f"PostgreSQL does not answer ({cause}); try again")
    return RuntimeError(error.sqlstate)
