"""Each namespace's commits, and the revision at which each of its entries last changed. Indexes follow this log."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Sequence

from sheaf_indexer.store import collections
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sql.protocol import Transaction

LEAST_KEPT = 1000
_OF_NAMESPACE = "collection = ? AND shelf = ?"
# The table of each namespace's entries, and what makes a row of it one.
_ENTRIES = {
    EntryKind.DOCUMENTS: "files AS live WHERE live.state = 0 AND",
    EntryKind.EVENTS: "payloads AS live WHERE",
    EntryKind.NOTES: "notes AS live WHERE",
}


def commit(transaction: Transaction, collection: Collection, kind: EntryKind, ids: Iterable[int]) -> None:
    """Ends a write that changed entries or used up ids: raises the revision, and saves the collection."""
    if (changed := list(ids)) or not has(transaction, collection, kind, collection.revisions[kind]):
        # A random step tells this history from that of a store put back from a copy and then written to.
        collection.revisions[kind] += secrets.randbelow(1 << 16)
        revision = collection.next_revision(kind)
        transaction.run("INSERT INTO commits VALUES (?, ?, ?)", collection.id, int(kind), revision)
        transaction.run_many(
            "INSERT INTO changes VALUES (?, ?, ?, ?)"
            " ON CONFLICT (collection, shelf, entry) DO UPDATE SET revision = excluded.revision",
            [(collection.id, int(kind), id, revision) for id in changed],
        )
    collections.save(transaction, collection)


def has(transaction: Transaction, collection: Collection, kind: EntryKind, revision: int) -> bool:
    """Whether the log goes on from `revision`: it is of this history, and has not been pruned."""
    sql = f"SELECT 1 FROM commits WHERE {_OF_NAMESPACE} AND revision = ?"
    return not revision or bool(transaction.run(sql, collection.id, int(kind), revision))


def changed_since(
    transaction: Transaction, collection: Collection, kind: EntryKind, revision: int
) -> list[int]:
    sql = f"SELECT entry FROM changes WHERE {_OF_NAMESPACE} AND revision > ?"
    return sorted(row[0] for row in transaction.run(sql, collection.id, int(kind), revision))


def page(
    transaction: Transaction, collection: int, kind: EntryKind, after: Sequence[int], limit: int
) -> list[tuple[int, int]]:
    """The revision and the id of the next changes. `after` is such a pair."""
    sql = f"SELECT revision, entry FROM changes WHERE {_OF_NAMESPACE} AND revision >= ?"
    sql += " AND (revision > ? OR entry > ?) ORDER BY revision, entry LIMIT ?"
    return transaction.run(sql, collection, int(kind), after[0], *after, limit)


def long_logs(transaction: Transaction) -> set[tuple[int, EntryKind]]:
    """The collections and namespaces that may have something to prune."""
    sql = "SELECT collection, shelf FROM {} GROUP BY collection, shelf HAVING COUNT(*) > ?"
    return {
        (collection, EntryKind(kind))
        for table in ("commits", "changes")
        for collection, kind in transaction.run(sql.format(table), LEAST_KEPT)
    }


def horizon(transaction: Transaction, collection: int, kind: EntryKind) -> int:
    """The oldest revision worth keeping, or 0 for all.

    A log keeps as many commits, and as many deletions, as its namespace has entries. An index that is further
    behind than that is rebuilt, which costs about as much as catching up would.
    """
    ((entries,),) = transaction.run(f"SELECT COUNT(*) FROM {_ENTRIES[kind]} collection = ?", collection)
    oldest = [
        revision
        for rows in (f"commits WHERE {_OF_NAMESPACE}", _deletions(kind))
        for (revision,) in transaction.run(
            f"SELECT revision FROM {rows} ORDER BY revision DESC LIMIT 1 OFFSET ?",
            *(collection, int(kind), max(entries, LEAST_KEPT)),
        )
    ]
    return int(max(oldest, default=0))


def prune(transaction: Transaction, collection: int, kind: EntryKind, horizon: int) -> None:
    """An entry that exists keeps its row, since an index is built from all changes since revision 0."""
    values = (collection, int(kind), horizon)
    transaction.run(f"DELETE FROM commits WHERE {_OF_NAMESPACE} AND revision < ?", *values)
    transaction.run(f"DELETE FROM {_deletions(kind)} AND revision <= ?", *values)


def _deletions(kind: EntryKind) -> str:
    entry = f"SELECT 1 FROM {_ENTRIES[kind]} live.collection = changes.collection AND live.id = changes.entry"
    return f"changes WHERE {_OF_NAMESPACE} AND NOT EXISTS ({entry})"
