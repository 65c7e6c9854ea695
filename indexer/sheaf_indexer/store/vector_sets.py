"""What is known of each namespace's vectors as a whole. It changes only under the collection's lock."""

from __future__ import annotations

import json
import time
from dataclasses import asdict, dataclass, field

from sheaf.text.strings import to_json
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sql.protocol import Transaction

KINDS = (EntryKind.DOCUMENTS, EntryKind.EVENTS)


@dataclass(slots=True)
class VectorSet:
    collection: int
    kind: EntryKind
    # The key of the one model that made them. Empty while they are being deleted.
    model: str
    # The revision and the entry in the change log up to which entries have their rows.
    listed: tuple[int, int] = (0, 0)
    total: int = 0
    done: int = 0
    # That of the newest rows.
    version: int = 0
    # By script: how many rows were ever listed, how many had been at its last self-test, and its score there.
    sizes: dict[str, int] = field(default_factory=dict)
    tested_sizes: dict[str, int] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    done_at_test: int = 0
    # The indexer that is embedding them, and until when the others leave it to that one.
    holder: str = ""
    held_until: float = 0.0

    @property
    def scope(self) -> tuple[int, int]:
        return self.collection, int(self.kind)

    def next_version(self) -> int:
        """By the clock, so that a store that is put back from a copy does not use a version twice."""
        self.version = max(self.version + 1, time.time_ns() // 1000)
        return self.version


def _from_row(collection: int, kind: int, state: bytes) -> VectorSet:
    found = VectorSet(collection, EntryKind(kind), **json.loads(state))
    found.listed = (found.listed[0], found.listed[1])
    return found


def find(transaction: Transaction, collection: int, kind: EntryKind) -> VectorSet | None:
    sql = "SELECT * FROM vector_sets WHERE collection = ? AND shelf = ?"
    return next((_from_row(*row) for row in transaction.run(sql, collection, int(kind))), None)


def every(transaction: Transaction) -> list[VectorSet]:
    return [_from_row(*row) for row in transaction.run("SELECT * FROM vector_sets")]


def save(transaction: Transaction, vector_set: VectorSet) -> None:
    state = {name: value for name, value in asdict(vector_set).items() if name not in ("collection", "kind")}
    transaction.run(
        "INSERT INTO vector_sets VALUES (?, ?, ?) ON CONFLICT (collection, shelf) DO UPDATE SET state = excluded.state",
        *vector_set.scope,
        to_json(state).encode(),
    )


def delete(transaction: Transaction, vector_set: VectorSet) -> None:
    transaction.run("DELETE FROM vector_sets WHERE collection = ? AND shelf = ?", *vector_set.scope)
