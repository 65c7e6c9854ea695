"""Keeps a few connections open between transactions, for SQLite and PostgreSQL alike.

Not a library's pool: SQLAlchemy's import would slow every command, and psycopg_pool cannot hold SQLite
connections and turns a failure to connect into a timeout that names no cause.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Generic, Protocol, TypeVar

_IDLE_CONNECTIONS = 8


class _Resettable(Protocol):
    def rollback(self) -> None: ...

    def close(self) -> None: ...


Connection = TypeVar("Connection", bound=_Resettable)


class Pool(Generic[Connection]):
    """It connects on demand and never backs off, so a database that is back is used at once.

    The server's limit on calls is what bounds the connections.
    """

    def __init__(self, connect: Callable[[], Connection]) -> None:
        self._connect = connect
        self._idle: list[Connection] = []

    @contextmanager
    def connection(self, *, fresh: bool = False) -> Iterator[Connection]:
        try:
            connection = self._connect() if fresh else self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            yield connection
        finally:
            self._give_back(connection)

    def close_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _give_back(self, connection: Connection) -> None:
        try:
            connection.rollback()
        except Exception:
            # What broke this one has most likely broken the idle ones.
            self.close_idle()
        else:
            if len(self._idle) < _IDLE_CONNECTIONS:
                return self._idle.append(connection)
        return connection.close()
