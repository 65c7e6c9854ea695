"""Follows the change log, and gives each new passage, message and fact a row that waits for its vector.

It needs no model.
"""

from __future__ import annotations

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager

from sheaf.batches import first_batch
from sheaf_indexer.embedding.inputs import Inputs, script_of
from sheaf_indexer.embedding.models import Models, has_model
from sheaf_indexer.index.protocol import skipping_deleted
from sheaf_indexer.inference.catalog import NONE
from sheaf_indexer.store import (
    change_log,
    collections,
    contents,
    embedding_model,
    files,
    sessions,
    vector_sets,
    vectors,
)
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.embedding_model import StoredModel
from sheaf_indexer.store.sql.protocol import Database, Transaction
from sheaf_indexer.store.vector_sets import KINDS, VectorSet
from sheaf_indexer.store.vectors import Listed

_BATCH_ENTRIES, _BATCH_CHARS = 500, 1 << 20
_ALL_ENTRIES = 2**62
# A move may reach the indexer as a deletion and then a write. An erasure must still end within a minute.
_SPARE_SECONDS, _LONGEST_SPARE_SECONDS = 10, 30


@contextmanager
def locked(database: Database, read: VectorSet) -> Iterator[tuple[Transaction, VectorSet | None]]:
    """A write under the collection's lock, with the set as it is now. Raises if the collection has gone."""
    with database.write() as transaction:
        collections.lock(transaction, collections.by_id(transaction, read.collection).name, create=False)
        collections.by_id(transaction, read.collection)
        yield transaction, vector_sets.find(transaction, read.collection, read.kind)


def list_some(database: Database, models: Models) -> bool:
    """Takes a step in each namespace that is behind, or has another model's vectors. False if none was."""
    with database.read() as transaction:
        stored = embedding_model.get(transaction)
        if not (stored.name == NONE or (has_model(stored) and stored.verified)):
            return False
        sets = {each.scope: each for each in vector_sets.every(transaction)}
        revisions = {
            (c.id, kind): c.revisions[kind] for c in collections.after(transaction) for kind in KINDS
        }
    key, stepped = stored.key if has_model(stored) else None, False
    for (collection, kind), revision in revisions.items():
        vector_set = sets.get((collection, kind))
        with skipping_deleted():
            if vector_set and vector_set.model != key:
                _delete_some(database, vector_set)
            elif key and revision and (not vector_set or vector_set.listed < (revision, _ALL_ENTRIES)):
                _list(database, models, stored, vector_set or VectorSet(collection, kind, key))
            else:
                continue
            stepped = True
    return stepped


def drop_spares(database: Database, *, is_listing: bool = False, at_once: bool = False) -> None:
    seconds = 0 if at_once else _LONGEST_SPARE_SECONDS if is_listing else _SPARE_SECONDS
    before = time.time_ns() // 1000 - seconds * 10**6
    with database.read() as transaction:
        due = [
            collection for collection, oldest in vectors.oldest_spares(transaction).items() if oldest < before
        ]
    for collection in due:
        with (
            skipping_deleted(),
            locked(database, VectorSet(collection, EntryKind.DOCUMENTS, "")) as (transaction, _),
        ):
            vectors.drop_spares(transaction, collection, before)


def unlisted(transaction: Transaction, vector_set: VectorSet) -> int:
    """About how many rows are still to come."""
    changes = change_log.page(
        transaction, vector_set.collection, vector_set.kind, vector_set.listed, _ALL_ENTRIES
    )
    if vector_set.kind == EntryKind.EVENTS:
        return len(sessions.owners(transaction, vector_set.collection, [id for _, id in changes]))
    return contents.passage_count(transaction, vector_set.collection, [id for _, id in changes])


def _delete_some(database: Database, read: VectorSet) -> None:
    with locked(database, read) as (transaction, vector_set):
        if vector_set and vector_set.model == read.model:
            has_more = vectors.remove_some(transaction, vector_set)
            (vector_sets.save if has_more else vector_sets.delete)(transaction, vector_set)


def _list(database: Database, models: Models, stored: StoredModel, read: VectorSet) -> None:
    collection, kind, index = read.collection, read.kind, models.index(stored)
    with database.read() as transaction:
        changes = change_log.page(transaction, collection, kind, read.listed, _BATCH_ENTRIES)
        is_all = len(changes) < _BATCH_ENTRIES
        if kind == EntryKind.DOCUMENTS:
            documents = files.documents(transaction, collection, [id for _, id in changes])
            sizes = {file.id: file.metadata.chars for file in documents}
            some = first_batch(changes, lambda change: sizes.get(change[1], 0), _BATCH_CHARS)
            changes, is_all = some, is_all and some == changes
        end = (
            (collections.by_id(transaction, collection).revisions[kind], _ALL_ENTRIES)
            if is_all
            else changes[-1]
        )
        found = Inputs().of(transaction, read, [id for _, id in changes])
        owners = sessions.owners(transaction, collection, list(found)) if kind == EntryKind.EVENTS else {}
    rows = [
        Listed(
            id, number, hashlib.sha256(text.encode()).digest()[:16], script_of(text), recency, owners.get(id)
        )
        for id, (recency, texts) in found.items()
        for number, text in enumerate(texts)
        if text
    ]
    with locked(database, read) as (transaction, vector_set):
        vector_set = vector_set or VectorSet(collection, kind, read.model)
        if (vector_set.model, vector_set.listed) == (read.model, read.listed):
            # An entry that has changed again now stands later in the log.
            now = change_log.page(transaction, collection, kind, read.listed, len(changes))
            unchanged = {id for _, id in set(now).intersection(changes)}
            vectors.add(transaction, vector_set, [row for row in rows if row.entry in unchanged])
            vector_set.listed = end
            index.extend(transaction, vector_set)
            vector_sets.save(transaction, vector_set)
