"""Parses again the documents that an older parser read. Until then, reads use the old parse."""

from __future__ import annotations

from sheaf.batches import first_batch
from sheaf_indexer.index.protocol import Namespace, skipping_deleted
from sheaf_indexer.ingest.parse_pool import RawDocument
from sheaf_indexer.ingest.writer import Writer
from sheaf_indexer.model.document import PARSER_VERSION, Parsed
from sheaf_indexer.store import change_log, collections, files, links
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.files import File
from sheaf_indexer.store.sql.protocol import Transaction

_BATCH_DOCUMENTS = 200
_BATCH_BYTES = 1 << 20


def reparse_some(writer: Writer) -> bool:
    """Commits one batch, so progress survives a restart. False if none was left."""
    engine = writer.engine
    with engine.database.read() as transaction:
        waiting = files.parsed_before(transaction, PARSER_VERSION, _BATCH_DOCUMENTS)
        if not waiting:
            return False
        collection = collections.by_id(transaction, waiting[0][0])
        sizes = {id: size for owner, id, size in waiting if owner == collection.id}
        ids = first_batch(sizes, sizes.__getitem__, _BATCH_BYTES)
        documents = files.documents(transaction, collection.id, ids)
        stored = [files.stored_parse(transaction, collection.id, id) for id in ids]
    raws = [
        RawDocument(file.path, content, file.sha256, file.given, file.metadata.encoding)
        for file, (content, _) in zip(documents, stored, strict=True)
    ]
    prepared = writer.parse_pool.prepare(raws, engine.index.prebuild)
    # What today's parser refuses keeps its old parse.
    redone = {
        file.id: (raw.content, parsed)
        for file, raw, parsed in zip(documents, raws, prepared.parsed, strict=True)
        if isinstance(parsed, Parsed)
    }
    differs = any(
        not _is_same(file, old, redone[file.id][1])
        for file, (_, old) in zip(documents, stored, strict=True)
        if file.id in redone
    )
    with skipping_deleted(), engine.index.expecting(prepared.prebuilt):
        with engine.database.write() as transaction:
            locked = collections.lock(transaction, collection.name, create=False)
            if locked.id == collection.id:
                _commit(transaction, locked, documents, redone if differs else {})
        if differs:
            engine.catch_up(Namespace(collection.id, EntryKind.DOCUMENTS))
    return True


def _warnings(file: File, parsed: Parsed) -> list[tuple[str, str]]:
    return [*(warning for warning in file.warnings if warning[0] == "ENCODING"), *parsed.warnings]


def _is_same(file: File, old: tuple[bytes, ...], parsed: Parsed) -> bool:
    return (file.metadata, file.signature, file.warnings, old) == (
        parsed.metadata,
        parsed.signature,
        _warnings(file, parsed),
        files.parse_as_stored(parsed),
    )


def _commit(
    transaction: Transaction,
    collection: Collection,
    read: list[File],
    redone: dict[int, tuple[bytes, Parsed]],
) -> None:
    """Passes over a document that has been written or parsed again since it was `read`."""
    versions = {file.id: (file.sha256, file.parser) for file in read}
    now = files.documents(transaction, collection.id, list(versions))
    unchanged = [file for file in now if versions[file.id] == (file.sha256, file.parser)]
    replaced: list[tuple[File, bytes, Parsed | None]] = []
    for file in unchanged:
        file.parser = PARSER_VERSION
        if file.id in redone:
            content, parsed = redone[file.id]
            file.stored_metadata, file.warnings = parsed.metadata.to_bytes(), _warnings(file, parsed)
            file.signature = parsed.signature
            replaced.append((file, content, parsed))
    files.save(transaction, collection.id, unchanged)
    files.replace_contents(transaction, collection.id, replaced)
    links.replace(transaction, collection.id, [(file, parsed) for file, _, parsed in replaced])
    change_log.commit(transaction, collection, EntryKind.DOCUMENTS, [file.id for file, _, _ in replaced])
