"""The analysed text of each user's events and facts, from which that user's index is put together."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from sheaf_indexer.store.sql.protocol import Transaction, run_in


class Terms(NamedTuple):
    id: int
    time: int
    # The version that made the postings.
    analyzer: str
    passages: int
    postings: bytes


def add(transaction: Transaction, collection: int, owner: bytes, rows: Iterable[Terms]) -> None:
    transaction.run_many(
        "INSERT INTO user_terms VALUES (?, ?, ?, ?, ?, ?, ?)", [(collection, owner, *row) for row in rows]
    )


def after(transaction: Transaction, collection: int, owner: bytes, id: int) -> list[Terms]:
    sql = "SELECT id, time, analyzer, passages, postings FROM user_terms WHERE collection = ? AND owner = ? AND id > ?"
    return [Terms(*row) for row in transaction.run(f"{sql} ORDER BY id", collection, owner, id)]


def remove(transaction: Transaction, collection: int, owner: bytes, ids: Iterable[int]) -> None:
    sql = "DELETE FROM user_terms WHERE collection = ? AND owner = ? AND id IN (...)"
    list(run_in(transaction, sql, collection, owner, among=ids))
