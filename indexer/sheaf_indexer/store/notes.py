"""Memory notes. The store keeps their text and the documents on which they rest."""

from __future__ import annotations

import json
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple
from unicodedata import normalize

from sheaf import v1
from sheaf.contract.memory_note import note as note_format
from sheaf.errors import SheafError
from sheaf.text.strings import to_json
from sheaf_indexer.store import change_log, files
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sql.protocol import Row, Transaction, run_in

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
    old = at(transaction, collection.id, path)
    if (old.version if old else 0) != replaces:
        return False
    id = old.id if old else collection.next_revision(EntryKind.NOTES)
    note = Note(id, normalize("NFC", path), replaces + 1, sources, text)
    # A source may have changed or gone since the walk read it.
    hashes = source_hashes(transaction, collection.id, note)
    if any(note_format.freshness(read, hashes.get(p)) != v1.FRESHNESS_FRESH for p, read in sources.items()):
        note = _marked(note, hashes)
    _save(transaction, collection.id, note, old.sources if old else {})
    change_log.commit(transaction, collection, EntryKind.NOTES, [id])
    return True


def update_for_sources(transaction: Transaction, collection: Collection, paths: Iterable[str]) -> None:
    """Rewrites the notes that rest on `paths`, so that none quotes a deleted document or hides a change."""
    sql = "SELECT note FROM note_sources WHERE collection = ? AND path IN (...)"
    ids = {id for (id,) in run_in(transaction, sql, collection.id, among=(path.encode() for path in paths))}
    rewritten = []
    for id in sorted(ids):
        old = by_ids(transaction, collection.id, [id])[id]
        note = _marked(old, source_hashes(transaction, collection.id, old))
        if note.text != old.text:
            _save(transaction, collection.id, note._replace(version=old.version + 1), old.sources)
            rewritten.append(id)
    if rewritten:
        change_log.commit(transaction, collection, EntryKind.NOTES, rewritten)


def _marked(note: Note, hashes: dict[str, bytes]) -> Note:
    # A note of a newer format must not stop a document from being written.
    with suppress(SheafError):
        parsed = note_format.Note.from_text(note.text)
        parsed.mark_stale(hashes)
        text = parsed.to_text()
        return note._replace(text=text, sources={f.source.path: f.source.doc_hash for f in parsed.sources})
    return note


def _save(transaction: Transaction, collection: int, note: Note, old_sources: dict[str, str]) -> None:
    transaction.run(
        "INSERT INTO notes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (collection, id) DO UPDATE SET"
        " version = excluded.version, sources = excluded.sources, text = excluded.text",
        *(collection, note.id, note.path.encode(), note.version),
        *(to_json(note.sources).encode(), note.text.encode()),
    )
    for sql, paths in (
        (
            "DELETE FROM note_sources WHERE collection = ? AND path = ? AND note = ?",
            old_sources.keys() - note.sources,
        ),
        (
            "INSERT INTO note_sources VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
            note.sources.keys() - old_sources,
        ),
    ):
        transaction.run_many(sql, [(collection, path.encode(), note.id) for path in paths])


def readable_lines(note: Note) -> list[str]:
    """The lines for people, between the front matter and the JSON block."""
    prose = note.text.partition("\n---\n")[2].rpartition("\n```json\n")[0]
    return [line for line in prose.split("\n") if line and not line.startswith("## ")] or [""]
