"""Presents what the store holds as entries for the index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sheaf_indexer.index.entries import document_entry, event_entry, fingerprint
from sheaf_indexer.index.protocol import ChangeFeed, Entry, EntryKey, Namespace
from sheaf_indexer.store import change_log, collections, contents, files, notes, sessions
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sql.protocol import Database, Transaction

_DOCUMENTS_AT_ONCE = 16
_EVENTS_AT_ONCE = 64


class _BaseFeed:
    kind: EntryKind

    def __init__(self, transaction: Transaction, collection: Collection) -> None:
        self._transaction, self._collection = transaction, collection
        self.revision = collection.revisions[self.kind]

    def had(self, revision: int) -> bool:
        return change_log.has(self._transaction, self._collection, self.kind, revision)

    def changes(self, since: int) -> tuple[list[int], list[EntryKey]]:
        ids = change_log.changed_since(self._transaction, self._collection, self.kind, since)
        return ids, self._entry_keys(ids)

    def _entry_keys(self, ids: list[int]) -> list[EntryKey]:
        raise NotImplementedError


def _fingerprint(file: files.File) -> bytes:
    return fingerprint(file.path, file.sha256, file.given, file.convert)


class _DocumentFeed(_BaseFeed):
    kind = EntryKind.DOCUMENTS

    def _entry_keys(self, ids: list[int]) -> list[EntryKey]:
        return [
            EntryKey(file.id, file.path.encode(), file.modify_time, _fingerprint(file))
            for file in files.documents(self._transaction, self._collection.id, ids)
        ]

    def entries(self, entry_keys: Sequence[EntryKey]) -> Iterator[Entry]:
        scope = (self._transaction, self._collection.id)
        for start in range(0, len(entry_keys), _DOCUMENTS_AT_ONCE):
            ids = [entry_key.id for entry_key in entry_keys[start : start + _DOCUMENTS_AT_ONCE]]
            documents = files.documents(*scope, ids)
            bodies, fields = contents.bodies(*scope, documents), contents.fields(*scope, ids)
            for file in documents:
                yield document_entry(
                    file.path, _fingerprint(file), file.metadata, fields[file.id], bodies[file.id]
                )


class _NoteFeed(_BaseFeed):
    kind = EntryKind.NOTES

    def _entry_keys(self, ids: list[int]) -> list[EntryKey]:
        found = notes.by_ids(self._transaction, self._collection.id, ids)
        return [EntryKey(id, note.path.encode(), 0, b"%d" % id) for id, note in found.items()]

    def entries(self, entry_keys: Sequence[EntryKey]) -> Iterator[Entry]:
        found = notes.by_ids(
            self._transaction, self._collection.id, [entry_key.id for entry_key in entry_keys]
        )
        return (
            Entry(entry_key.fingerprint, notes.readable_lines(found[entry_key.id]), [])
            for entry_key in entry_keys
        )


class _EventFeed(_BaseFeed):
    kind = EntryKind.EVENTS

    def _entry_keys(self, ids: list[int]) -> list[EntryKey]:
        times = sessions.unowned_by_ids(self._transaction, self._collection.id, ids)
        # Ties go to the newest.
        return [EntryKey(id, b"%016x" % (2**63 - id), times[id], b"%d" % id) for id in sorted(times)]

    def entries(self, entry_keys: Sequence[EntryKey]) -> Iterator[Entry]:
        scope = (self._transaction, self._collection.id)
        for start in range(0, len(entry_keys), _EVENTS_AT_ONCE):
            ids = [entry_key.id for entry_key in entry_keys[start : start + _EVENTS_AT_ONCE]]
            rows, events = sessions.rows_by_ids(*scope, ids), sessions.events(*scope, ids)
            yield from (event_entry(id, rows[id].session, events[id]) for id in ids)


_FEEDS: tuple[type[_DocumentFeed | _EventFeed | _NoteFeed], ...] = (_DocumentFeed, _EventFeed, _NoteFeed)


@contextmanager
def open_feed(database: Database, key: Namespace) -> Iterator[ChangeFeed]:
    with database.read() as transaction:
        yield _FEEDS[key.kind](transaction, collections.by_id(transaction, key.collection))
