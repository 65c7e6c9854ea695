"""Each shelf's commits, and the revision at which each of its entries last changed. Indexes follow this log."""

from __future__ import annotations

import secrets
from collections.abc import Iterable

from sheaf_indexer.store import collections
from sheaf_indexer.store.collections import Collection, Shelf
from sheaf_indexer.store.database import Transaction

LEAST_KEPT = 1000
_OF_SHELF = "collection = ? AND shelf = ?"
# The table of each shelf's entries, and what makes a row of it one.
_ENTRIES = {
    Shelf.DOCUMENTS: "files AS live WHERE live.state = 0 AND",
    Shelf.EVENTS: "events AS live WHERE",
    Shelf.NOTES: "notes AS live WHERE",
}


def commit(transaction: Transaction, collection: Collection, shelf: Shelf, ids: Iterable[int]) -> None:
    """Ends a write that changed entries or used up ids: raises the revision, and saves the collection."""
    if (changed := list(ids)) or not has(transaction, collection, shelf, collection.revisions[shelf]):
        # A random step tells this history from that of a store put back from a copy and then written to.
        collection.revisions[shelf] += secrets.randbelow(1 << 16)
        revision = collection.next_revision(shelf)
        transaction.run("INSERT INTO commits VALUES (?, ?, ?)", collection.id, int(shelf), revision)
        transaction.run_many(
            "INSERT INTO changes VALUES (?, ?, ?, ?)"
            " ON CONFLICT (collection, shelf, entry) DO UPDATE SET revision = excluded.revision",
            [(collection.id, int(shelf), id, revision) for id in changed],
        )
    collections.save(transaction, collection)


def has(transaction: Transaction, collection: Collection, shelf: Shelf, revision: int) -> bool:
    """Whether the log goes on from `revision`: it is of this history, and has not been pruned."""
    sql = f"SELECT 1 FROM commits WHERE {_OF_SHELF} AND revision = ?"
    return not revision or bool(transaction.run(sql, collection.id, int(shelf), revision))


def changed_since(transaction: Transaction, collection: Collection, shelf: Shelf, revision: int) -> list[int]:
    sql = f"SELECT entry FROM changes WHERE {_OF_SHELF} AND revision > ?"
    return sorted(row[0] for row in transaction.run(sql, collection.id, int(shelf), revision))


def long_logs(transaction: Transaction) -> set[tuple[int, Shelf]]:
    """The collections and shelves that may have something to prune."""
    sql = "SELECT collection, shelf FROM {} GROUP BY collection, shelf HAVING COUNT(*) > ?"
    return {
        (collection, Shelf(shelf))
        for table in ("commits", "changes")
        for collection, shelf in transaction.run(sql.format(table), LEAST_KEPT)
    }


def horizon(transaction: Transaction, collection: int, shelf: Shelf) -> int:
    """The oldest revision worth keeping, or 0 for all.

    A log keeps as many commits, and as many deletions, as its shelf has entries. An index that is further
    behind than that is rebuilt, which costs about as much as catching up would.
    """
    ((entries,),) = transaction.run(f"SELECT COUNT(*) FROM {_ENTRIES[shelf]} collection = ?", collection)
    oldest = [
        revision
        for rows in (f"commits WHERE {_OF_SHELF}", _deletions(shelf))
        for (revision,) in transaction.run(
            f"SELECT revision FROM {rows} ORDER BY revision DESC LIMIT 1 OFFSET ?",
            *(collection, int(shelf), max(entries, LEAST_KEPT)),
        )
    ]
    return int(max(oldest, default=0))


def prune(transaction: Transaction, collection: int, shelf: Shelf, horizon: int) -> None:
    """An entry that exists keeps its row, since an index is built from all changes since revision 0."""
    values = (collection, int(shelf), horizon)
    transaction.run(f"DELETE FROM commits WHERE {_OF_SHELF} AND revision < ?", *values)
    transaction.run(f"DELETE FROM {_deletions(shelf)} AND revision <= ?", *values)


def _deletions(shelf: Shelf) -> str:
    entry = (
        f"SELECT 1 FROM {_ENTRIES[shelf]} live.collection = changes.collection AND live.id = changes.entry"
    )
    return f"changes WHERE {_OF_SHELF} AND NOT EXISTS ({entry})"
