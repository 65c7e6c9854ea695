"""Memory notes. The store keeps their text and the documents on which they rest."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import NamedTuple
from unicodedata import normalize

from sheaf.text import to_json
from sheaf_indexer.store import collections, files
from sheaf_indexer.store.collections import Collection, Shelf
from sheaf_indexer.store.database import Row, Transaction, run_in

_SELECT = "SELECT id, path, version, sources, text FROM notes WHERE collection = ?"


class Note(NamedTuple):
    id: int
    path: str
    version: int
    # A prefix of each source's SHA-256, in hex, by path.
    sources: dict[str, str]
    text: str


def _from_row(row: Row) -> Note:
    return Note(row[0], row[1].decode(), row[2], json.loads(row[3]), row[4].decode())


def at(transaction: Transaction, collection: int, path: str) -> Note | None:
    rows = transaction.run(f"{_SELECT} AND path = ?", collection, normalize("NFC", path).encode())
    return _from_row(rows[0]) if rows else None


def by_ids(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, Note]:
    return {
        row[0]: _from_row(row)
        for row in run_in(transaction, f"{_SELECT} AND id IN (...)", collection, among=ids)
    }


def every(transaction: Transaction, collection: int) -> list[Note]:
    return [_from_row(row) for row in transaction.run(f"{_SELECT} ORDER BY path", collection)]


def source_hashes(transaction: Transaction, collection: int, note: Note) -> dict[str, bytes]:
    """The present SHA-256 of each source that still exists."""
    found = files.by_paths(transaction, collection, note.sources)
    return {path: file.sha256 for path, file in found.items() if file.state == files.State.DOCUMENT}


def put(
    transaction: Transaction,
    collection: Collection,
    path: str,
    replaces: int,
    sources: dict[str, str],
    text: str,
) -> bool:
    """False, with nothing written, if the note is no longer at the version `replaces`."""
    note = at(transaction, collection.id, path)
    if (note.version if note else 0) != replaces:
        return False
    id = note.id if note else collection.next_revision(Shelf.NOTES)
    transaction.run(
        "INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (collection, id) DO UPDATE SET"
        " version = excluded.version, sources = excluded.sources, text = excluded.text",
        *(collection.id, id, normalize("NFC", path).encode(), replaces + 1),
        *(to_json(sources).encode(), text.encode()),
    )
    collections.log_changes(transaction, collection, Shelf.NOTES, [id])
    return True


def readable_lines(note: Note) -> list[str]:
    """The lines for people, between the front matter and the JSON block."""
    prose = note.text.partition("\n---\n")[2].rpartition("\n```json\n")[0]
    return [line for line in prose.split("\n") if line and not line.startswith("## ")] or [""]
