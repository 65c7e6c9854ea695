"""`MirrorService`."""

from __future__ import annotations

from collections.abc import Iterator

from sheaf.contract.arguments import collection_name
from sheaf.errors import Reason, SheafError, quoted
from sheaf.internal import v1 as internal
from sheaf_indexer.ingest.writer import write_files
from sheaf_indexer.rpc.indexer_service import (
    Servicer,
)
from sheaf_indexer.store import collections, files
from sheaf_indexer.store.collections import Collection

_FILES_A_REPLY = 2000


class MirrorServicer(Servicer):
    def OpenMirror(self, request: internal.OpenMirrorRequest) -> Iterator[internal.OpenMirrorResponse]:
        with self._engine.database.read() as transaction:
            collection = collections.find(transaction, request.collection)
        if collection is None or collection.folder != request.folder:
            collection = self._bind(request)
        with self._engine.database.read() as transaction:
            known = [
                internal.KnownFile(path=path, stamp=stamp, skipped=skipped)
                for path, stamp, skipped in files.stamps(transaction, collection.id)
            ]
        for start in range(0, len(known), _FILES_A_REPLY):
            yield internal.OpenMirrorResponse(files=known[start : start + _FILES_A_REPLY])

    def WriteFiles(self, request: internal.WriteFilesRequest) -> internal.WriteFilesResponse:
        revision, results = write_files(self._engine, request.collection, request.files)
        return internal.WriteFilesResponse(revision=revision, results=results)

    def _bind(self, request: internal.OpenMirrorRequest) -> Collection:
        with self._engine.database.write() as transaction:
            collection = collections.lock(transaction, request.collection)
            if (
                collection.folder not in ("", request.folder)
                and collection.document_count
                and not request.replace
            ):
                raise SheafError(
                    Reason.FOLDER_MISMATCH,
                    f"the collection {quoted(collection_name(request.collection))} mirrors "
                    f"{quoted(collection.folder, 300)}; choose another with --collection, or pass --replace "
                    "to drop that folder's documents",
                )
            collection.folder = request.folder
            collections.save(transaction, collection)
        return collection
