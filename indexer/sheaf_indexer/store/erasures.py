"""When text was last deleted from each namespace. Every data directory works this list off for itself."""

from __future__ import annotations

import time
from collections.abc import Iterable
from typing import NamedTuple

from sheaf_indexer.store.sql.protocol import Transaction


class Erasure(NamedTuple):
    collection: int
    kind: int
    # In microseconds. A data directory only compares it for equality, so clocks may differ.
    time: int
    collection_exists: bool


def request(transaction: Transaction, collection: int, kinds: Iterable[int]) -> None:
    """Goes in the transaction that deletes, so that a crash cannot lose it."""
    transaction.run_many(
        "INSERT INTO erasures VALUES (?, ?, ?) ON CONFLICT (collection, shelf) DO UPDATE SET time = excluded.time",
        [(collection, int(kind), time.time_ns() // 1000) for kind in kinds],
    )


def repeat(transaction: Transaction, collection: int, since: int) -> None:
    """Has the collection's erasures done again, if they were requested at that time or later."""
    transaction.run(
        "UPDATE erasures SET time = time + 1 WHERE collection = ? AND time >= ?", collection, since
    )


def every(transaction: Transaction) -> list[Erasure]:
    rows = transaction.run(
        "SELECT collection, shelf, time, id IS NOT NULL FROM erasures LEFT JOIN collections ON id = collection"
    )
    return [Erasure(collection, kind, when, bool(exists)) for collection, kind, when, exists in rows]


def forget(transaction: Transaction, done: Iterable[Erasure]) -> None:
    sql = "DELETE FROM erasures WHERE collection = ? AND shelf = ? AND time = ?"
    transaction.run_many(sql, [erasure[:3] for erasure in done])


def last_time(transaction: Transaction, collection: int, kind: int) -> int:
    """0 if nothing was ever deleted from the namespace."""
    rows = transaction.run(
        "SELECT time FROM erasures WHERE collection = ? AND shelf = ?", collection, int(kind)
    )
    return int(rows[0][0]) if rows else 0
