"""A row for each passage and message, with the hash of its text and, in time, its vector.

An entry's rows go in the transaction that replaces or deletes it, so a row never stands for other text than its own.
Whoever changes rows holds the collection's lock, and saves the `VectorSet` afterwards. A query says `version + 0` where
the index on the version would be the wrong one to use.
"""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from sheaf_indexer.store import erasures, vector_sets
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sql.protocol import Row, Transaction, run_in
from sheaf_indexer.store.vector_sets import VectorSet

_OF_SET = "vectors WHERE collection = ? AND shelf = ?"
_LISTED = "entry, number, hash, script, recency, owner"
# What the collection's vector index holds. A user's vectors are searched apart.
SHARED = "owner IS NULL AND length(vector) > 0"
_ROWS_DELETED_AT_ONCE = 5000


class Listed(NamedTuple):
    entry: int
    # The passage's number in its document. 0 for a message.
    number: int
    hash: bytes
    script: str
    # The highest is embedded first.
    recency: int
    owner: bytes | None


def add(transaction: Transaction, vector_set: VectorSet, rows: Sequence[Listed]) -> None:
    """Passes over entries that have their rows. Text that has a vector already gets it at once."""
    sql = f"SELECT DISTINCT entry FROM {_OF_SET} AND entry IN (...)"
    present = {id for (id,) in run_in(transaction, sql, *vector_set.scope, among={row.entry for row in rows})}
    rows = [row for row in rows if row.entry not in present]
    known, version = _by_hash(transaction, vector_set, rows), vector_set.next_version()
    transaction.run_many(
        f"INSERT INTO vectors (collection, shelf, {_LISTED}, version, vector) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [(*vector_set.scope, *row, version * (row.hash in known), known.get(row.hash, b"")) for row in rows],
    )
    for row in rows:
        vector_set.total += 1
        vector_set.done += row.hash in known
        vector_set.sizes[row.script] = vector_set.sizes.get(row.script, 0) + (row.hash not in known)


def _by_hash(transaction: Transaction, vector_set: VectorSet, rows: Sequence[Listed]) -> dict[bytes, bytes]:
    known: dict[bytes, bytes] = {}
    by_script = defaultdict(set)
    for row in rows:
        by_script[row.script].add(row.hash)
    for script, hashes in by_script.items():
        sql = f"SELECT hash, vector FROM {_OF_SET} AND script = ? AND version + 0 > 0 AND hash IN (...)"
        known.update(run_in(transaction, sql, *vector_set.scope, script, among=hashes))
        if vector_set.kind == EntryKind.DOCUMENTS:
            sql = "SELECT hash, vector FROM spare_vectors WHERE collection = ? AND hash IN (...)"
            known.update(run_in(transaction, sql, vector_set.collection, among=hashes))
    return known


def pending(transaction: Transaction, vector_set: VectorSet, limit: int) -> list[Listed]:
    sql = f"SELECT {_LISTED} FROM {_OF_SET} AND version = 0 ORDER BY recency DESC, entry DESC, number DESC LIMIT ?"
    return [Listed(*row) for row in transaction.run(sql, *vector_set.scope, limit)]


def fill(transaction: Transaction, vector_set: VectorSet, embedded: Mapping[Listed, bytes]) -> None:
    """Gives each vector to every waiting row with the same text. An empty one stands for text that has none."""
    sql = "UPDATE vectors SET version = ?, vector = ? WHERE collection = ? AND shelf = ? AND script = ? AND hash = ?"
    version = vector_set.next_version()
    for row, vector in embedded.items():
        values = (version, vector, *vector_set.scope, row.script, row.hash)
        vector_set.done += len(transaction.run(f"{sql} AND version + 0 = 0 RETURNING entry", *values))


def postpone(transaction: Transaction, vector_set: VectorSet, row: Listed) -> None:
    sql = "UPDATE vectors SET recency = ? WHERE collection = ? AND shelf = ? AND script = ? AND hash = ?"
    transaction.run(sql, -time.time_ns(), *vector_set.scope, row.script, row.hash)


def sample(transaction: Transaction, vector_set: VectorSet, script: str, limit: int) -> dict[Listed, bytes]:
    """By hash, so that it is fair, and the same in any store with the same text."""
    sql = f"SELECT {_LISTED}, vector FROM {_OF_SET} AND script = ? AND version + 0 > 0 ORDER BY hash LIMIT ?"
    rows = transaction.run(sql, *vector_set.scope, script, limit)
    return {Listed(*row[:-1]): row[-1] for row in {row[2]: row for row in rows if row[-1]}.values()}


def newer_than(transaction: Transaction, vector_set: VectorSet, version: int) -> Iterator[Row]:
    """The entry, the number and the vector of each."""
    sql = f"SELECT entry, number, vector FROM {_OF_SET} AND version > ? AND {SHARED}"
    return transaction.stream(sql, *vector_set.scope, version)


def of_entries(
    transaction: Transaction, vector_set: VectorSet, ids: Iterable[int], up_to: int
) -> Iterator[Row]:
    """The same, for those that are no newer than a version."""
    sql = f"SELECT entry, number, vector FROM {_OF_SET} AND version + 0 <= ? AND {SHARED} AND entry IN (...)"
    return run_in(transaction, sql, *vector_set.scope, up_to, among=ids)


def of_owner(transaction: Transaction, collection: int, owner: bytes, newer_than: int) -> list[Row]:
    """The entry and the vector of each."""
    sql = "SELECT entry, vector FROM vectors WHERE collection = ? AND owner = ? AND version > ?"
    return transaction.run(f"{sql} AND length(vector) > 0", collection, owner, newer_than)


def remove(transaction: Transaction, collection: int, kind: EntryKind, ids: Sequence[int]) -> None:
    """A document's vectors stay spare for a moment, since an edit or a move brings most of its text back."""
    if not (ids and (vector_set := vector_sets.find(transaction, collection, kind))):
        return
    sql = f"DELETE FROM {_OF_SET} AND entry IN (...) RETURNING hash, version, vector"
    rows = list(run_in(transaction, sql, *vector_set.scope, among=ids))
    now = time.time_ns() // 1000
    done = [(collection, hash, now, vector) for hash, version, vector in rows if version]
    if kind == EntryKind.DOCUMENTS and vector_set.model:
        transaction.run_many(
            "INSERT INTO spare_vectors VALUES (?, ?, ?, ?)"
            " ON CONFLICT (collection, hash) DO UPDATE SET time = excluded.time",
            done,
        )
    vector_set.total -= len(rows)
    vector_set.done -= len(done)
    vector_sets.save(transaction, vector_set)


def remove_some(transaction: Transaction, vector_set: VectorSet) -> bool:
    """Deletes a set in steps, so that no writer waits long. False once it is empty."""
    vector_set.model = ""
    if vector_set.kind == EntryKind.DOCUMENTS:
        drop_spares(transaction, vector_set.collection)
    sql = f"SELECT entry FROM {_OF_SET} ORDER BY entry LIMIT ?"
    if rows := transaction.run(sql, *vector_set.scope, _ROWS_DELETED_AT_ONCE):
        transaction.run(f"DELETE FROM {_OF_SET} AND entry <= ?", *vector_set.scope, rows[-1][0])
    return len(rows) == _ROWS_DELETED_AT_ONCE


def oldest_spares(transaction: Transaction) -> dict[int, int]:
    """By collection, in microseconds."""
    return dict(transaction.run("SELECT collection, MIN(time) FROM spare_vectors GROUP BY collection"))


def drop_spares(transaction: Transaction, collection: int, before: int = 2**62) -> None:
    sql = "DELETE FROM spare_vectors WHERE collection = ? AND time < ? RETURNING time"
    if times := transaction.run(sql, collection, before):
        # The erasure of their text may have run while they were still here.
        erasures.repeat(transaction, collection, min(times)[0])
