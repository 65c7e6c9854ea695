"""Parses documents and prebuilds their index segments. Large batches go to worker processes.

The work is pure Python. In this process it would use one core, and keep every read waiting for the interpreter.
"""

from __future__ import annotations

import json
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from sheaf.cancellation import is_contended
from sheaf.errors import SheafError
from sheaf_indexer.index.entries import document_entry, fingerprint
from sheaf_indexer.index.protocol import Entry
from sheaf_indexer.ingest.workers import WorkerError, Workers, serve
from sheaf_indexer.model.converted import Converted
from sheaf_indexer.model.document import Parsed, body_of

Prebuilder = Callable[[Sequence[Entry]], object]

# Below this, starting a worker would take longer than the work.
_WORKER_BYTES = 400 << 10
# From this size on, this process prepares one batch at a time, and none while it serves several collections.
_QUICK_BYTES = 32 << 10


class RawDocument(NamedTuple):
    path: str
    # The file's bytes, or the text that it was converted to.
    content: bytes
    # The rest is as in `Write`.
    sha256: bytes
    given: bytes = b""
    convert: bool = False
    encoding: str = ""
    converted: Converted | None = None


class ParsedBatch(NamedTuple):
    parsed: list[Parsed | SheafError]
    prebuilt: object


def parse_or_refuse(raw: RawDocument) -> Parsed | SheafError:
    # Imported late, because a command that parses nothing must start quickly.
    from sheaf_indexer.extract.pipeline import parse

    try:
        return parse(raw.path, raw.content, raw.encoding, json.loads(raw.given or b"{}"), raw.converted)
    except SheafError as error:
        return error


def prepare(documents: Sequence[RawDocument], prebuild: Prebuilder) -> ParsedBatch:
    parsed = [parse_or_refuse(raw) for raw in documents]
    # Of two writes to one path, the later is the one that is indexed.
    entries = {
        raw.path: document_entry(
            raw.path,
            fingerprint(raw.path, raw.sha256, raw.given, raw.convert),
            found.metadata,
            found.fields,
            body_of(raw.content, found.metadata.encoding, found.passage_table),
        )
        for raw, found in zip(documents, parsed, strict=True)
        if isinstance(found, Parsed)
    }
    return ParsedBatch(parsed, prebuild(list(entries.values())))


class ParsePool:
    def __init__(self, count: int) -> None:
        self._workers, self._here = Workers(__name__, count), threading.Lock()

    def prepare(self, documents: Sequence[RawDocument], prebuild: Prebuilder) -> ParsedBatch:
        size = sum(len(raw.content) for raw in documents)
        if size < _QUICK_BYTES:
            return prepare(documents, prebuild)
        if size >= _WORKER_BYTES or self._here.locked() or is_contended():
            # Whatever went wrong with a worker, the same work can be done here.
            with suppress(WorkerError):
                prepared: ParsedBatch = self._workers.run(documents, prebuild)
                return prepared
        with self._here:
            return prepare(documents, prebuild)

    def close(self) -> None:
        self._workers.close()


def work() -> None:
    serve(prepare)
