"""Converts and parses again what an older parser read, or one without an extra. Until then, reads use the old."""

from __future__ import annotations

from sheaf.batches import first_batch
from sheaf_indexer import extras
from sheaf_indexer.convert.problems import needs_extra
from sheaf_indexer.index.protocol import Namespace, skipping_deleted
from sheaf_indexer.ingest.commit import replace_documents
from sheaf_indexer.ingest.write import Write
from sheaf_indexer.ingest.writer import Writer
from sheaf_indexer.model.document import PARSER_VERSION
from sheaf_indexer.model.source_files import role_of
from sheaf_indexer.store import change_log, collections, contents, files, originals
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.files import File
from sheaf_indexer.store.sql.protocol import Transaction

_BATCH_DOCUMENTS = 200
_BATCH_BYTES = 1 << 20


def reparse_some(writer: Writer) -> bool:
    """Commits one batch, so progress survives a restart. False if none was left."""
    engine = writer.engine
    with engine.database.read() as transaction:
        waiting = files.outdated(transaction, PARSER_VERSION, extras.installed(), _BATCH_DOCUMENTS)
        if not waiting:
            return False
        collection = collections.by_id(transaction, waiting[0][0])
        sizes = {id: size for owner, id, size in waiting if owner == collection.id}
        ids = first_batch(sizes, sizes.__getitem__, _BATCH_BYTES)
        documents = files.documents(transaction, collection.id, ids)
        stored = {id: contents.stored_parse(transaction, collection.id, id) for id in ids}
        writes = {
            file.id: _as_written(transaction, collection.id, file, stored[file.id][0]) for file in documents
        }
    # A converted file keeps its text where the extra has gone, and whatever is refused today keeps its parse.
    if not extras.has(extras.DOCUMENTS):
        for file in filter(_is_converted, documents):
            writes[file.id].lacks, writes[file.id].refusal = extras.DOCUMENTS, needs_extra()
    prebuilt = writer.prepare([write for write in writes.values() if write.is_pending])
    differs = any(_differs(file, stored[file.id], writes[file.id]) for file in documents)
    with skipping_deleted(), engine.index.expecting(prebuilt):
        with engine.database.write() as transaction:
            locked = collections.lock(transaction, collection.name, create=False)
            if locked.id == collection.id:
                _commit(transaction, locked, documents, writes, differs=differs)
        if differs:
            engine.catch_up(Namespace(collection.id, EntryKind.DOCUMENTS))
    return True


def _is_converted(file: File) -> bool:
    return file.metadata.original_encoding is not None


def _as_written(transaction: Transaction, collection: int, file: File, content: bytes) -> Write:
    write = Write(file.path, content, sha256=file.sha256, given=file.given, convert=file.convert)
    if not _is_converted(file):
        write.encoding = file.metadata.encoding
    else:
        write.content = originals.get(transaction, collection, file.id)
    return write


def _warnings(file: File, write: Write) -> list[tuple[str, str]]:
    assert write.parsed
    guessed = [] if write.converted else [warning for warning in file.warnings if warning[0] == "ENCODING"]
    return [*guessed, *write.parsed.warnings]


def _differs(file: File, old: tuple[bytes, tuple[bytes, ...]], write: Write) -> bool:
    if not (parsed := write.parsed):
        return False
    new = (write.raw.content, contents.parse_as_stored(parsed))
    before = (file.metadata, file.signature, file.warnings, file.role, old)
    return before != (parsed.metadata, parsed.signature, _warnings(file, write), role_of(file.path), new)


def _commit(
    transaction: Transaction,
    collection: Collection,
    read: list[File],
    writes: dict[int, Write],
    *,
    differs: bool,
) -> None:
    """Passes over a document that has been written or parsed again since it was `read`."""
    versions = {file.id: (file.version, file.given) for file in read}
    now = files.documents(transaction, collection.id, list(versions))
    unchanged = [file for file in now if versions[file.id] == (file.version, file.given)]
    replaced: list[tuple[File, Write]] = []
    warned: list[int] = []
    for file in unchanged:
        write = writes[file.id]
        file.parser, file.lacks = PARSER_VERSION, write.lacks
        if differs and write.parsed:
            file.stored_metadata, file.warnings = write.parsed.metadata.to_bytes(), _warnings(file, write)
            file.signature, file.role = write.parsed.signature, role_of(file.path)
            replaced.append((file, write))
        elif write.refusal and write.convert and not write.lacks and not _is_converted(file):
            warning = ("NOT_CONVERTED", f"indexed as it is written, since {write.refusal.message}")
            file.warnings = [*(old for old in file.warnings if old[0] != warning[0]), warning]
            warned.append(file.id)
    files.save(transaction, collection.id, unchanged)
    replace_documents(transaction, collection.id, replaced)
    change_log.commit(
        transaction, collection, EntryKind.DOCUMENTS, [*warned, *(file.id for file, _ in replaced)]
    )
