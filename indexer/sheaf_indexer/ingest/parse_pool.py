"""Parses documents and prebuilds their index segments. Large batches go to worker processes.

The work is pure Python. In this process it would use one core, and keep every read waiting for the interpreter.
"""

from __future__ import annotations

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from sheaf.cancellation import is_contended
from sheaf.errors import SheafError
from sheaf_indexer.extract.pipeline import parse
from sheaf_indexer.index.entries import document_entry, fingerprint
from sheaf_indexer.index.protocol import Entry
from sheaf_indexer.model.document import Parsed, body_of

Prebuilder = Callable[[Sequence[Entry]], object]

# Below this, starting a worker would take longer than the work.
_WORKER_BYTES = 400 << 10
# From this size on, this process prepares one batch at a time, and none while it serves several collections.
_QUICK_BYTES = 32 << 10
_IDLE_SECONDS = 3.0


class RawDocument(NamedTuple):
    path: str
    content: bytes
    sha256: bytes
    # As in `File`.
    given: bytes = b""
    # Set for a stored document, which keeps the encoding that it was read with.
    encoding: str = ""


class ParsedBatch(NamedTuple):
    parsed: list[Parsed | SheafError]
    prebuilt: object


def parse_or_refuse(raw: RawDocument) -> Parsed | SheafError:
    try:
        return parse(raw.path, raw.content, raw.encoding, json.loads(raw.given or b"{}"))
    except SheafError as error:
        return error


def prepare(documents: Sequence[RawDocument], prebuild: Prebuilder) -> ParsedBatch:
    parsed = [parse_or_refuse(raw) for raw in documents]
    # Of two writes to one path, the later is the one that is indexed.
    entries = {
        raw.path: document_entry(
            raw.path,
            fingerprint(raw.path, raw.sha256, raw.given),
            found.metadata,
            found.fields,
            body_of(raw.content, found.metadata.encoding, found.passage_table),
        )
        for raw, found in zip(documents, parsed, strict=True)
        if isinstance(found, Parsed)
    }
    return ParsedBatch(parsed, prebuild(list(entries.values())))


class ParsePool:
    """A worker ends when its pipe closes, so none outlives this process, and an idle one frees its memory."""

    def __init__(self, count: int) -> None:
        self._slots = threading.Semaphore(count)
        self._lock, self._here = threading.Lock(), threading.Lock()
        self._idle: dict[subprocess.Popen[bytes], threading.Timer] = {}

    def prepare(self, documents: Sequence[RawDocument], prebuild: Prebuilder) -> ParsedBatch:
        size = sum(len(raw.content) for raw in documents)
        if size < _QUICK_BYTES:
            return prepare(documents, prebuild)
        if size >= _WORKER_BYTES or self._here.locked() or is_contended():
            # Whatever went wrong with a worker, the same work can be done here.
            with self._slots, suppress(OSError, EOFError, pickle.UnpicklingError):
                return self._in_a_worker(documents, prebuild)
        with self._here:
            return prepare(documents, prebuild)

    def close(self) -> None:
        for worker in list(self._idle):
            self._retire(worker)

    def _in_a_worker(self, documents: Sequence[RawDocument], prebuild: Prebuilder) -> ParsedBatch:
        with self._lock:
            worker, timer = self._idle.popitem() if self._idle else (None, None)
        if timer:
            timer.cancel()
        command = [sys.executable, "-P", "-c", f"from {__name__} import work; work()"]
        worker = worker or subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert worker.stdin and worker.stdout
        try:
            pickle.dump((documents, prebuild), worker.stdin, pickle.HIGHEST_PROTOCOL)
            worker.stdin.flush()
            prepared: ParsedBatch = pickle.load(worker.stdout)
        except BaseException:
            _end(worker)
            raise
        timer = threading.Timer(_IDLE_SECONDS, self._retire, [worker])
        timer.daemon = True
        with self._lock:
            self._idle[worker] = timer
        timer.start()
        return prepared

    def _retire(self, worker: subprocess.Popen[bytes]) -> None:
        with self._lock:
            timer = self._idle.pop(worker, None)
        if timer:
            timer.cancel()
            _end(worker)


def _end(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()


def work() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)  # reads come first
    while True:
        pickle.dump(prepare(*pickle.load(sys.stdin.buffer)), sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
        sys.stdout.buffer.flush()
