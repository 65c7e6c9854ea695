"""`MirrorService`."""

from __future__ import annotations

from collections.abc import Iterator

from sheaf.batches import batched_by_size
from sheaf.internal import v1 as internal
from sheaf_indexer import extras
from sheaf_indexer.browse.collections import known_files
from sheaf_indexer.engine import Engine
from sheaf_indexer.ingest.collections import bind_folder
from sheaf_indexer.ingest.writer import Writer

_FILES_A_REPLY = 2000


class MirrorServicer:
    def __init__(self, engine: Engine, writer: Writer) -> None:
        self._engine, self._writer = engine, writer

    def OpenMirror(self, request: internal.OpenMirrorRequest) -> Iterator[internal.OpenMirrorResponse]:
        collection = bind_folder(self._engine, request.collection, request.folder, replace=request.replace)
        yield internal.OpenMirrorResponse(missing_extras=extras.missing())
        for files in batched_by_size(known_files(self._engine.database, collection), _FILES_A_REPLY):
            yield internal.OpenMirrorResponse(files=files)

    def WriteFiles(self, request: internal.WriteFilesRequest) -> internal.WriteFilesResponse:
        revision, results = self._writer.write(request.collection, request.files)
        return internal.WriteFilesResponse(revision=revision, results=results)
