"""A session's summary trees: one for each method, and for each size that requests have asked for."""

from __future__ import annotations

from collections.abc import Set

from sheaf.internal.v1 import SummaryTree
from sheaf_indexer.store.sessions import OF_SESSION, Session
from sheaf_indexer.store.sql.protocol import Transaction


def key_of(method: int, tree_tokens: int) -> int:
    return tree_tokens << 8 | method


def get(transaction: Transaction, session: Session, key: int) -> SummaryTree:
    rows = transaction.run(f"SELECT digest FROM digests WHERE {OF_SESSION} AND method = ?", *session.key, key)
    return SummaryTree.FromString(rows[0][0] if rows else b"")


def fullest(transaction: Transaction, session: Session) -> tuple[int, SummaryTree]:
    """The key and the tree that cover the most events."""
    sql = f"SELECT method, digest FROM digests WHERE {OF_SESSION} ORDER BY covered DESC, method LIMIT 1"
    key, data = next(iter(transaction.run(sql, *session.key)), (0, b""))
    return key, SummaryTree.FromString(data)


def put(transaction: Transaction, session: Session, key: int, tree: SummaryTree) -> None:
    transaction.run(
        "INSERT INTO digests VALUES (?, ?, ?, ?, ?) ON CONFLICT (collection, session, method) DO UPDATE"
        " SET covered = excluded.covered, digest = excluded.digest WHERE digests.covered < excluded.covered",
        *(*session.key, key, tree.parts[-1].last_sequence, tree.SerializeToString()),
    )


def delete(transaction: Transaction, session: Session) -> None:
    transaction.run(f"DELETE FROM digests WHERE {OF_SESSION}", *session.key)


def forget(transaction: Transaction, session: Session, sequences: Set[int]) -> None:
    """A topic does not say where it came from, so it stays only if a remaining point has it."""
    for key, data in transaction.run(f"SELECT method, digest FROM digests WHERE {OF_SESSION}", *session.key):
        tree = SummaryTree.FromString(data)
        for node in tree.parts:
            if any(node.first_sequence <= sequence <= node.last_sequence for sequence in sequences):
                kept = [point for point in node.points if point.sequence not in sequences]
                said = "\n".join(point.text for point in kept).casefold()
                del node.points[:]
                node.points.extend(kept)
                for topic in [topic for topic in node.topics if topic not in said]:
                    del node.topics[topic]
        sql = f"UPDATE digests SET digest = ? WHERE {OF_SESSION} AND method = ?"
        transaction.run(sql, tree.SerializeToString(), *session.key, key)
