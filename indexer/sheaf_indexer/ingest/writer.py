"""Writes documents: parses and analyses first, then commits, then brings the index up."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sheaf.cancellation import raise_if_cancelled
from sheaf.contract.arguments import (
    MAX_DOCUMENT_BYTES,
    MAX_METADATA_BYTES,
    MAX_METADATA_KEYS,
    checked_path,
    microseconds,
    too_large,
)
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import FileWrite
from sheaf.text.strings import to_json
from sheaf.v1 import (
    OUTCOME_CREATED,
    OUTCOME_DELETED,
    OUTCOME_REJECTED,
    OUTCOME_UNCHANGED,
    OUTCOME_UPDATED,
    WriteResult,
)
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.ingest.parse_pool import ParsePool, RawDocument, parse_or_refuse
from sheaf_indexer.model.document import PARSER_VERSION, Parsed
from sheaf_indexer.store import change_log, collections, erasures, files, links, notes
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.files import File, State
from sheaf_indexer.store.sql.protocol import Transaction


@dataclass(slots=True)
class _Write:
    path: str
    content: bytes
    delete: bool
    # Set for a file of a mirrored folder.
    stamp: str
    modify_time: int | None = None
    sha256: bytes = b""
    given: bytes = b""
    parsed: Parsed | None = None
    refusal: SheafError | None = None

    @property
    def raw(self) -> RawDocument:
        return RawDocument(self.path, self.content, self.sha256, self.given)

    def repeats(self, file: File | None) -> bool:
        return bool(file and self.sha256 and (self.sha256, self.given) == (file.sha256, file.given))

    def take(self, parsed: Parsed | SheafError) -> None:
        self.parsed, self.refusal = (parsed, None) if isinstance(parsed, Parsed) else (None, parsed)


class Writer:
    def __init__(self, engine: Engine, workers: int) -> None:
        self.engine, self.parse_pool = engine, ParsePool(workers)

    def write(self, name: str, requested: Sequence[FileWrite]) -> tuple[str, list[WriteResult]]:
        """Returns the new revision, and a result for each file."""
        engine, writes = self.engine, [_checked(file) for file in requested]
        with engine.database.read() as transaction:
            before = collections.find(transaction, name)
            stored = files.by_paths(transaction, before.id, [w.path for w in writes]) if before else {}
        changed = [w for w in writes if w.sha256 and not w.repeats(stored.get(w.path))]
        prepared = self.parse_pool.prepare([write.raw for write in changed], engine.index.prebuild)
        for write, parsed in zip(changed, prepared.parsed, strict=True):
            write.take(parsed)
        with engine.index.expecting(prepared.prebuilt):
            raise_if_cancelled()
            with engine.database.write() as transaction:
                collection = collections.lock(transaction, name)
                results = _Commit(transaction, collection, writes).run()
            engine.catch_up(Namespace(collection.id, EntryKind.DOCUMENTS))
        return collection.revision(), results

    def close(self) -> None:
        self.parse_pool.close()


def _checked(file: FileWrite) -> _Write:
    given = file.write
    write = _Write(given.path, given.content, given.delete, file.stamp)
    try:
        checked_path(write.path)
        if given.HasField("modify_time"):
            write.modify_time = microseconds("modify_time", given.modify_time)
        if file.skip_reason:
            raise SheafError(file.skip_reason, file.skip_message)
        if write.delete:
            return write
        if len(write.content) > MAX_DOCUMENT_BYTES:
            raise too_large(len(write.content))
        write.given = _stored_metadata(given.metadata)
        write.sha256 = hashlib.sha256(write.content).digest()
    except SheafError as error:
        write.refusal = error
    return write


def _stored_metadata(metadata: Mapping[str, str]) -> bytes:
    size = sum(len(key.encode()) + len(value.encode()) for key, value in metadata.items())
    if len(metadata) > MAX_METADATA_KEYS or size > MAX_METADATA_BYTES:
        raise SheafError(Reason.LIMIT_EXCEEDED, "its metadata may have 100 keys and 16 KiB; send less")
    return to_json(dict(sorted(metadata.items()))).encode() if metadata else b""


class _Commit:
    def __init__(self, transaction: Transaction, collection: Collection, writes: list[_Write]) -> None:
        self._transaction, self._collection, self._writes = transaction, collection, writes
        self._files = files.by_paths(transaction, collection.id, [write.path for write in writes])
        self._touched: dict[int, File] = {}
        self._logged: set[int] = set()
        self._replaced: dict[int, tuple[File, bytes, Parsed | None]] = {}
        self._deleted_text = False

    def run(self) -> list[WriteResult]:
        results = [self._apply(write) for write in self._writes]
        scope = (self._transaction, self._collection.id)
        files.save(*scope, self._touched.values())
        files.replace_contents(*scope, list(self._replaced.values()))
        links.replace(*scope, [(file, parsed) for file, _, parsed in self._replaced.values()])
        change_log.commit(self._transaction, self._collection, EntryKind.DOCUMENTS, self._logged)
        if self._collection.revisions[EntryKind.NOTES]:
            paths = [file.path for file, _, _ in self._replaced.values()]
            notes.update_for_sources(self._transaction, self._collection, paths)
        if self._deleted_text:
            # The index of notes has the terms of their earlier versions too, whatever they quote now.
            erasures.request(*scope, [EntryKind.DOCUMENTS, EntryKind.NOTES])
        return results

    def _apply(self, write: _Write) -> WriteResult:
        file = self._files.get(write.path)
        was_document = file is not None and file.state == State.DOCUMENT
        if file and write.repeats(file):
            self._restamp(file, write)
            return WriteResult(path=write.path, outcome=OUTCOME_UNCHANGED)
        if write.sha256 and not write.parsed and not write.refusal:
            write.take(parse_or_refuse(write.raw))  # it was unchanged until another write came between
        if refusal := write.refusal:
            # A mirror shows the folder as it is now. Any other write that fails leaves all as it was.
            if write.stamp and refusal.reason != Reason.INVALID_PATH:
                state = State.MEMORY_NOTE if refusal.reason == Reason.MEMORY_NOTE else State.SKIPPED
                self._replace(write, state, [(refusal.reason, refusal.message)])
            return WriteResult(
                path=write.path, outcome=OUTCOME_REJECTED, message=str(refusal), reason=refusal.reason
            )
        if write.parsed is None:
            if file and file.state != State.GONE:
                self._replace(write, State.GONE, [])
            return WriteResult(
                path=write.path, outcome=OUTCOME_DELETED if was_document else OUTCOME_UNCHANGED
            )
        self._replace(write, State.DOCUMENT, write.parsed.warnings)
        return WriteResult(
            path=write.path,
            outcome=OUTCOME_UPDATED if was_document else OUTCOME_CREATED,
            message="; ".join(message for _, message in write.parsed.warnings),
        )

    def _restamp(self, file: File, write: _Write) -> None:
        if write.modify_time is not None and write.modify_time != file.modify_time:
            file.modify_time = write.modify_time
            self._logged.add(file.id)
        file.stamp = write.stamp or file.stamp
        self._touched[file.id] = file

    def _replace(self, write: _Write, state: State, warnings: list[tuple[str, str]]) -> None:
        file = self._files.get(write.path)
        if file is None:
            file = self._files[write.path] = File(
                self._collection.next_revision(EntryKind.DOCUMENTS), write.path
            )
        skipped_again = state == file.state != State.DOCUMENT and warnings == file.warnings
        self._deleted_text |= file.state == State.DOCUMENT != state
        self._collection.document_count += (state == State.DOCUMENT) - (file.state == State.DOCUMENT)
        file.state, file.stamp, file.warnings, file.parser = state, write.stamp, warnings, PARSER_VERSION
        # A deleted path's time says when to prune it.
        given_time = None if state == State.GONE else write.modify_time
        file.modify_time = time.time_ns() // 1000 if given_time is None else given_time
        if parsed := write.parsed:
            file.sha256, file.given = write.sha256, write.given
            file.stored_metadata, file.signature = parsed.metadata.to_bytes(), parsed.signature
        else:
            file.sha256 = file.given = file.stored_metadata = file.signature = b""
        self._touched[file.id] = file
        # Rewriting a memory note in the folder must not empty the cache.
        if not skipped_again:
            self._logged.add(file.id)
            self._replaced[file.id] = (file, write.content, write.parsed)
