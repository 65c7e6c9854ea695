"""The bytes of converted files, and the pieces of those that are still being sent."""

from __future__ import annotations

import time

from sheaf_indexer.store.sql.protocol import Transaction

# A backup or a database's own log never has to hold more than this at once.
_ROW_BYTES = 1 << 20
_UPLOAD = "FROM pieces WHERE collection = ? AND path = ? AND sha256 = ?"


def get(transaction: Transaction, collection: int, file: int) -> bytes:
    sql = "SELECT content FROM originals WHERE collection = ? AND file = ? ORDER BY start"
    return b"".join(content for (content,) in transaction.run(sql, collection, file))


def replace(transaction: Transaction, collection: int, contents: dict[int, bytes]) -> None:
    """By file. Empty for one that is not converted."""
    sql = "DELETE FROM originals WHERE collection = ? AND file = ?"
    transaction.run_many(sql, [(collection, file) for file in contents])
    rows = (
        (collection, file, start, content[start : start + _ROW_BYTES])
        for file, content in contents.items()
        for start in range(0, len(content), _ROW_BYTES)
    )
    transaction.run_many("INSERT INTO originals VALUES (?, ?, ?, ?)", rows)


def add_piece(
    transaction: Transaction, collection: int, path: str, sha256: bytes, offset: int, content: bytes
) -> bool:
    """False if bytes before it are missing. What is there already is passed over, so a retry does no harm."""
    key = (collection, path.encode(), sha256)
    held = transaction.run(f"SELECT MAX(start + length(content)) {_UPLOAD}", *key)[0][0] or 0
    if offset <= held < offset + len(content):
        values = (*key, held, int(time.time()), content[held - offset :])
        transaction.run("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?)", *values)
    return bool(offset <= held)


def joined_pieces(transaction: Transaction, collection: int, path: str, sha256: bytes) -> bytes:
    rows = transaction.run(f"SELECT content {_UPLOAD} ORDER BY start", collection, path.encode(), sha256)
    return b"".join(content for (content,) in rows)


def delete_upload(transaction: Transaction, collection: int, path: str, sha256: bytes) -> None:
    transaction.run(f"DELETE {_UPLOAD}", collection, path.encode(), sha256)


def delete_pieces(transaction: Transaction, collection: int, paths: list[str]) -> None:
    sql = "DELETE FROM pieces WHERE collection = ? AND path = ?"
    transaction.run_many(sql, [(collection, path.encode()) for path in paths])


def any_abandoned(transaction: Transaction, before: int) -> bool:
    return bool(transaction.run("SELECT 1 FROM pieces WHERE time < ? LIMIT 1", before))


def delete_abandoned(transaction: Transaction, before: int) -> None:
    """Whole uploads, so that what is left of one never has a hole."""
    transaction.run(
        "DELETE FROM pieces WHERE (collection, path, sha256) IN"
        " (SELECT collection, path, sha256 FROM pieces WHERE time < ?)",
        before,
    )
