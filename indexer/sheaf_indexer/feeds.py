"""Presents what the store holds as entries for the index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise
from pathlib import PurePosixPath

from sheaf.analyzer import MAX_WORD
from sheaf_indexer.index.protocol import Entry, Feed, ShelfKey, Stub
from sheaf_indexer.log.event_text import event_entry
from sheaf_indexer.parsing.document import Head
from sheaf_indexer.selection import document_facets
from sheaf_indexer.store import change_log, collections, files, notes, sessions
from sheaf_indexer.store.collections import Collection, Shelf
from sheaf_indexer.store.database import Database, Transaction
from sheaf_indexer.store.files import Body

_DOCUMENTS_AT_ONCE = 16
_EVENTS_AT_ONCE = 64
_CONTEXT_CHARS = 400


def fingerprint(path: str, sha256: bytes) -> bytes:
    return sha256 + path.encode()


def document_entry(path: str, sha256: bytes, head: Head, fields: dict[str, list[str]], body: Body) -> Entry:
    """Each passage is indexed with the names of its document and the headings above it."""
    layout = body.layout
    rows = layout.passages.tolist()
    texts = [body.utf8[row[0] : following[0]].decode() for row, following in pairwise(rows)]
    file = PurePosixPath(path)
    name = file.parent.name if file.stem.lower() in ("readme", "index") else file.stem
    names = " ".join(dict.fromkeys([head.title, name, *head.aliases, *head.tags]))
    brief_names = names[:_CONTEXT_CHARS]
    passages = []
    for number, text in enumerate(texts):
        trail = " ".join(heading for heading in layout.trail(rows[number][4]) if heading != head.title)
        context = (
            brief_names if number else " ".join([names, *(v for values in fields.values() for v in values)])
        )
        passages.append(f"{text} {trail} {context}")
    front_matter = body.utf8[: rows[0][0]].decode()
    unranked = " ".join([front_matter, *(_seam(text, following) for text, following in pairwise(texts))])
    return Entry(fingerprint(path, sha256), passages, document_facets(path, head.tags, fields), unranked)


def _seam(text: str, following: str) -> str:
    """Where a cut had to fall inside a word, the word whole, so that a literal search still finds it."""
    if text[-1:].isspace() or text[-1:] in "。！？" or following[:1].isspace():
        return ""
    return text[-MAX_WORD:].split()[-1] + following[:MAX_WORD].split()[0]


class _ShelfFeed:
    shelf: Shelf

    def __init__(self, transaction: Transaction, collection: Collection) -> None:
        self._transaction, self._collection = transaction, collection
        self.revision = collection.revisions[self.shelf]

    def had(self, revision: int) -> bool:
        return change_log.has(self._transaction, self._collection, self.shelf, revision)

    def changes(self, since: int) -> tuple[list[int], list[Stub]]:
        ids = change_log.changed_since(self._transaction, self._collection, self.shelf, since)
        return ids, self._stubs(ids)

    def _stubs(self, ids: list[int]) -> list[Stub]:
        raise NotImplementedError


class _DocumentFeed(_ShelfFeed):
    shelf = Shelf.DOCUMENTS

    def _stubs(self, ids: list[int]) -> list[Stub]:
        return [
            Stub(file.id, file.path.encode(), file.modify_time, fingerprint(file.path, file.sha256))
            for file in files.documents(self._transaction, self._collection.id, ids)
        ]

    def entries(self, stubs: Sequence[Stub]) -> Iterator[Entry]:
        place = (self._transaction, self._collection.id)
        for start in range(0, len(stubs), _DOCUMENTS_AT_ONCE):
            ids = [stub.id for stub in stubs[start : start + _DOCUMENTS_AT_ONCE]]
            documents = files.documents(*place, ids)
            bodies, fields = files.bodies(*place, documents), files.fields(*place, ids)
            for file in documents:
                yield document_entry(file.path, file.sha256, file.head, fields[file.id], bodies[file.id])


class _NoteFeed(_ShelfFeed):
    shelf = Shelf.NOTES

    def _stubs(self, ids: list[int]) -> list[Stub]:
        found = notes.by_ids(self._transaction, self._collection.id, ids)
        return [Stub(id, note.path.encode(), 0, b"%d" % id) for id, note in found.items()]

    def entries(self, stubs: Sequence[Stub]) -> Iterator[Entry]:
        found = notes.by_ids(self._transaction, self._collection.id, [stub.id for stub in stubs])
        return (Entry(stub.fingerprint, notes.readable_lines(found[stub.id]), []) for stub in stubs)


class _EventFeed(_ShelfFeed):
    shelf = Shelf.EVENTS

    def _stubs(self, ids: list[int]) -> list[Stub]:
        found = sessions.listed_by_ids(self._transaction, self._collection.id, ids)
        return [
            Stub(id, b"%016x" % (2**63 - id), 0, b"%d" % id) for id in sorted(found)
        ]  # ties go to the newest

    def entries(self, stubs: Sequence[Stub]) -> Iterator[Entry]:
        place = (self._transaction, self._collection.id)
        for start in range(0, len(stubs), _EVENTS_AT_ONCE):
            ids = [stub.id for stub in stubs[start : start + _EVENTS_AT_ONCE]]
            listed, events = sessions.listed_by_ids(*place, ids), sessions.events(*place, ids)
            yield from (event_entry(id, listed[id].session, events[id]) for id in ids)


_FEEDS: tuple[type[_DocumentFeed | _EventFeed | _NoteFeed], ...] = (_DocumentFeed, _EventFeed, _NoteFeed)


@contextmanager
def open_feed(database: Database, key: ShelfKey) -> Iterator[Feed]:
    with database.read() as transaction:
        yield _FEEDS[key.shelf](transaction, collections.by_id(transaction, key.collection))
