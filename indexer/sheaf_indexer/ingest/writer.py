"""Writes documents: converts, parses and analyses first, then commits, then brings the index up."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf.cancellation import raise_if_cancelled
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import FileWrite
from sheaf.v1 import WriteResult
from sheaf_indexer import extras
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.protocol import Namespace
from sheaf_indexer.ingest import uploads
from sheaf_indexer.ingest.commit import Commit, NotPreparedError
from sheaf_indexer.ingest.convert_pool import ConvertPool
from sheaf_indexer.ingest.parse_pool import ParsePool
from sheaf_indexer.ingest.write import Write, checked
from sheaf_indexer.model.source_files import grammar_of
from sheaf_indexer.store import collections, files, originals
from sheaf_indexer.store.collections import EntryKind

# Small files can unpack to much text, and a request's is all in memory at once.
_CONVERTED_BYTES = 128 << 20


class Writer:
    def __init__(self, engine: Engine, workers: int) -> None:
        self.engine, self.parse_pool, self.convert_pool = engine, ParsePool(workers), ConvertPool(workers)

    def write(self, name: str, requested: Sequence[FileWrite]) -> tuple[str, list[WriteResult]]:
        """Returns the new revision, and a result for each file."""
        engine, writes = self.engine, [checked(file) for file in requested]
        with engine.database.read() as transaction:
            before = collections.find(transaction, name)
            stored = files.by_paths(transaction, before.id, [w.path for w in writes]) if before else {}
        changed = [w for w in writes if w.sha256 and not w.repeats(stored.get(w.path))]
        ended = uploads.receive(engine.database, name, [write for write in changed if write.piece])
        try:
            return self._commit(name, writes, ended, self.prepare([w for w in changed if w.is_pending]))
        except NotPreparedError:
            # Converting can take minutes, so it is not done while other writers wait.
            return self._commit(name, writes, ended, self.prepare([w for w in writes if w.is_pending]))

    def _commit(
        self, name: str, writes: list[Write], uploaded: list[Write], prebuilt: object
    ) -> tuple[str, list[WriteResult]]:
        with self.engine.index.expecting(prebuilt):
            raise_if_cancelled()
            with self.engine.database.write() as transaction:
                collection = collections.lock(transaction, name)
                results = Commit(transaction, collection, writes).run()
                for write in uploaded:
                    originals.delete_upload(transaction, collection.id, write.path, write.sha256)
            self.engine.catch_up(Namespace(collection.id, EntryKind.DOCUMENTS))
        return collection.revision(), results

    def prepare(self, writes: Sequence[Write]) -> object:
        """Gives each write its parse or its refusal. Returns what the index has prebuilt of them."""
        self._convert(writes)
        readable = [write for write in writes if not write.refusal]
        prepared = self.parse_pool.prepare([write.raw for write in readable], self.engine.index.prebuild)
        for write, parsed in zip(readable, prepared.parsed, strict=True):
            write.take(parsed)
            if grammar_of(write.path) and not extras.has(extras.CODE):
                write.lacks = extras.CODE
        return prepared.prebuilt

    def _convert(self, writes: Sequence[Write]) -> None:
        wanted: list[tuple[Write, str]] = []
        for write in writes:
            try:
                if name := write.converter():
                    wanted.append((write, name))
            except SheafError as error:
                write.refusal = error
        results, size = self.convert_pool.convert_all([(name, write.content) for write, name in wanted]), 0
        for (write, _), result in zip(wanted, results, strict=True):
            if isinstance(result, SheafError):
                write.refusal = result
            elif (size := size + len(result.utf8)) > _CONVERTED_BYTES:
                problem = "the files of one request may convert to 128 MiB of text; send fewer at a time"
                write.refusal = SheafError(Reason.LIMIT_EXCEEDED, problem)
            else:
                write.converted = result

    def close(self) -> None:
        self.parse_pool.close()
        self.convert_pool.close()
