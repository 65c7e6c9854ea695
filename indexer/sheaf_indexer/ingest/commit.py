"""Applies prepared writes to the store, inside one transaction."""

from __future__ import annotations

import time

from sheaf.errors import Reason
from sheaf.v1 import (
    OUTCOME_CREATED,
    OUTCOME_DELETED,
    OUTCOME_PARTIAL,
    OUTCOME_REJECTED,
    OUTCOME_UNCHANGED,
    OUTCOME_UPDATED,
    WriteResult,
)
from sheaf_indexer.ingest.uploads import missing_pieces
from sheaf_indexer.ingest.write import Write
from sheaf_indexer.model.document import PARSER_VERSION
from sheaf_indexer.model.source_files import role_of
from sheaf_indexer.store import change_log, contents, erasures, files, links, notes, originals
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.files import File, State
from sheaf_indexer.store.sql.protocol import Transaction


class NotPreparedError(Exception):
    """A write was unchanged, and so was not parsed, until another came between."""


def replace_documents(transaction: Transaction, collection: int, replaced: list[tuple[File, Write]]) -> None:
    contents.replace(
        transaction, collection, [(file, write.raw.content, write.parsed) for file, write in replaced]
    )
    kept = {file.id: write.content if write.converted and write.parsed else b"" for file, write in replaced}
    originals.replace(transaction, collection, kept)
    links.replace(transaction, collection, [(file, write.parsed) for file, write in replaced])


class Commit:
    def __init__(self, transaction: Transaction, collection: Collection, writes: list[Write]) -> None:
        self._transaction, self._collection, self._writes = transaction, collection, writes
        self._files = files.by_paths(transaction, collection.id, [write.path for write in writes])
        self._touched: dict[int, File] = {}
        self._logged: set[int] = set()
        self._replaced: dict[int, tuple[File, Write]] = {}
        self._deleted_text = False

    def run(self) -> list[WriteResult]:
        results = [self._apply(write) for write in self._writes]
        scope = (self._transaction, self._collection.id)
        files.save(*scope, self._touched.values())
        replace_documents(*scope, list(self._replaced.values()))
        originals.delete_pieces(*scope, [write.path for write in self._writes if write.delete])
        change_log.commit(self._transaction, self._collection, EntryKind.DOCUMENTS, self._logged)
        if self._collection.revisions[EntryKind.NOTES]:
            paths = [file.path for file, _ in self._replaced.values()]
            notes.update_for_sources(self._transaction, self._collection, paths)
        if self._deleted_text:
            # The index of notes has the terms of their earlier versions too, whatever they quote now.
            erasures.request(*scope, [EntryKind.DOCUMENTS, EntryKind.NOTES])
        return results

    def _apply(self, write: Write) -> WriteResult:
        file = self._files.get(write.path)
        was_document = file is not None and file.state == State.DOCUMENT
        if file and write.repeats(file):
            self._restamp(file, write)
            return WriteResult(path=write.path, outcome=OUTCOME_UNCHANGED)
        if write.piece and not write.refusal:
            if write.piece.offset + len(write.content) < write.piece.size:
                return WriteResult(path=write.path, outcome=OUTCOME_PARTIAL)
            write.refusal = missing_pieces()
        if write.is_pending:
            raise NotPreparedError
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

    def _restamp(self, file: File, write: Write) -> None:
        if write.modify_time is not None and write.modify_time != file.modify_time:
            file.modify_time = write.modify_time
            self._logged.add(file.id)
        file.stamp = write.stamp or file.stamp
        self._touched[file.id] = file

    def _replace(self, write: Write, state: State, warnings: list[tuple[str, str]]) -> None:
        file = self._files.get(write.path)
        if file is None:
            file = self._files[write.path] = File(
                self._collection.next_revision(EntryKind.DOCUMENTS), write.path
            )
        skipped_again = state == file.state != State.DOCUMENT and warnings == file.warnings
        self._deleted_text |= file.state == State.DOCUMENT != state
        self._collection.document_count += (state == State.DOCUMENT) - (file.state == State.DOCUMENT)
        file.state, file.stamp, file.warnings, file.parser = state, write.stamp, warnings, PARSER_VERSION
        file.convert, file.lacks, file.role = write.convert, write.lacks, role_of(file.path)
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
            self._replaced[file.id] = (file, write)
