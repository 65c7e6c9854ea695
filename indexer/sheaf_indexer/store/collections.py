"""Collections and their revisions."""

from __future__ import annotations

import secrets
from dataclasses import dataclass
from enum import IntEnum

from sheaf.contract.arguments import DEFAULT_COLLECTION, collection_name
from sheaf.errors import Reason, SheafError, quoted
from sheaf_indexer.store import erasures, schema
from sheaf_indexer.store.sql.protocol import Row, Transaction

_COLUMNS = "id, name, folder, document_count, documents_revision, events_revision, notes_revision"


class EntryKind(IntEnum):
    """A kind of entry. Each has its own revision and index, so chat does not empty the document cache."""

    DOCUMENTS = 0
    EVENTS = 1
    NOTES = 2


@dataclass(slots=True)
class Collection:
    # Random, so that nothing cached or signed for an earlier collection of this name fits this one.
    id: int
    name: str
    folder: str
    document_count: int
    revisions: list[int]

    @property
    def identity(self) -> bytes:
        return self.id.to_bytes(6)

    def revision(self, kind: EntryKind = EntryKind.DOCUMENTS, number: int | None = None) -> str:
        return f"{self.id:012x}-{self.revisions[kind] if number is None else number:x}"

    def next_revision(self, kind: EntryKind) -> int:
        """A new entry also takes this as its id."""
        self.revisions[kind] += 1
        return self.revisions[kind]


def _from_row(row: Row) -> Collection:
    return Collection(row[0], row[1].decode(), row[2].decode(), row[3], list(row[4:]))


def new_id() -> int:
    return secrets.randbits(48)


def find(transaction: Transaction, name: str) -> Collection | None:
    rows = transaction.run(
        f"SELECT {_COLUMNS} FROM collections WHERE name = ?", collection_name(name).encode()
    )
    return _from_row(rows[0]) if rows else None


def by_id(transaction: Transaction, id: int) -> Collection:
    for row in transaction.run(f"SELECT {_COLUMNS} FROM collections WHERE id = ?", id):
        return _from_row(row)
    raise SheafError(Reason.COLLECTION_NOT_FOUND, "the collection was deleted during the call")


def get(transaction: Transaction, name: str) -> Collection:
    if collection := find(transaction, name):
        return collection
    raise SheafError(
        Reason.COLLECTION_NOT_FOUND,
        f"there is no collection {quoted(collection_name(name))}; index a folder or write to it first",
    )


def get_if_used(transaction: Transaction, name: str) -> Collection | None:
    """Someone who never chose a collection has nothing in it yet, which is no error."""
    return (find if collection_name(name) == DEFAULT_COLLECTION else get)(transaction, name)


def after(transaction: Transaction, name: str = "") -> list[Collection]:
    rows = transaction.run(f"SELECT {_COLUMNS} FROM collections WHERE name > ? ORDER BY name", name.encode())
    return [_from_row(row) for row in rows]


def one_or_all(transaction: Transaction, name: str) -> list[Collection]:
    return [get(transaction, name)] if name else after(transaction)


def insert(transaction: Transaction, collection: Collection) -> None:
    described = (
        collection.id,
        collection.name.encode(),
        collection.folder.encode(),
        collection.document_count,
    )
    transaction.run("INSERT INTO collections VALUES (?, ?, ?, ?, ?, ?, ?)", *described, *collection.revisions)


def lock(transaction: Transaction, name: str, *, create: bool = True) -> Collection:
    """Starts every write. Writers queue on this row, so revisions commit in the order of their numbers."""
    key = collection_name(name).encode()
    schema.stored_format(transaction)  # a newer Sheaf may have migrated the store under this one
    if create:
        transaction.run(
            "INSERT INTO collections VALUES (?, ?, ?, 0, 0, 0, 0) ON CONFLICT DO NOTHING", new_id(), key, b""
        )
    rows = transaction.run(f"UPDATE collections SET folder = folder WHERE name = ? RETURNING {_COLUMNS}", key)
    return _from_row(rows[0]) if rows else get(transaction, name)


def lock_if_used(transaction: Transaction, name: str) -> Collection | None:
    return get_if_used(transaction, name) and lock(transaction, name, create=False)


def save(transaction: Transaction, collection: Collection) -> None:
    transaction.run(
        "UPDATE collections SET folder = ?, document_count = ?, documents_revision = ?, events_revision = ?,"
        " notes_revision = ? WHERE id = ?",
        collection.folder.encode(),
        collection.document_count,
        *collection.revisions,
        collection.id,
    )


def delete(transaction: Transaction, collection: Collection) -> None:
    for table in schema.COLLECTION_TABLES:
        transaction.run(f"DELETE FROM {table} WHERE collection = ?", collection.id)
    transaction.run("DELETE FROM collections WHERE id = ?", collection.id)
    erasures.request(transaction, collection.id, EntryKind)
