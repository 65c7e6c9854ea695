"""What the store needs of an SQL database.

Statements use `?` for values and only SQL that SQLite and PostgreSQL share. Users' text is kept as
bytes, which hold a NUL and sort alike in both.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

Row = tuple[Any, ...]
_VALUES_PER_STATEMENT = 512


class Transaction(Protocol):
    def run(self, sql: str, *values: object) -> list[Row]: ...

    def stream(self, sql: str, *values: object) -> Iterator[Row]:
        """For more rows than memory holds."""

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...


class Database(Protocol):
    # Whether it is PostgreSQL, which may have extensions.
    is_server: bool

    def read(self) -> AbstractContextManager[Transaction]:
        """One consistent view, which no writer blocks."""

    def write(self) -> AbstractContextManager[Transaction]:
        """All or nothing, and durable on exit."""

    def has_table(self, transaction: Transaction, name: str) -> bool: ...

    def scrub(self, *, rewrite_up_to: float = 0) -> bool:
        """Removes the copies of deleted rows that it can from the disk. False if it must be tried again.

        A store of up to `rewrite_up_to` bytes may be rewritten whole, while writers wait.
        """

    def close(self) -> None: ...


def run_in(transaction: Transaction, sql: str, *values: object, among: Iterable[object]) -> Iterator[Row]:
    """Runs `sql`, whose last values are an `IN (...)` list, for any number of them."""
    members = list(among)
    for start in range(0, len(members), _VALUES_PER_STATEMENT):
        some = members[start : start + _VALUES_PER_STATEMENT]
        # A statement is prepared once for each length of list, so a repeated value pads it to one of a few.
        some += some[-1:] * (-len(some) % (1 << max(len(some).bit_length() - 2, 0)))
        yield from transaction.run(sql.replace("(...)", f"({','.join('?' * len(some))})"), *values, *some)
