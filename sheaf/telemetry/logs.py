"""JSON logs on standard error, one object a line.

Not a library's handler: `QueueListener` wakes a thread for each line and cannot stop while its reader stalls,
and a JSON formatter would replace only the call of `json.dumps`, since choosing safe fields is the rest.
"""

from __future__ import annotations

import json
import logging
import os
import threading
import traceback
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from sheaf.cancellation import current_task

_HELD_LINES = 10_000
_FLUSH_SECONDS = 0.1


class JsonLog(logging.Handler):
    """Writes from its own thread and drops the oldest lines, so that a stalled reader stalls no call."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: deque[bytes] = deque(maxlen=_HELD_LINES)
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write, name="log", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if task := current_task.get():
            line["request_id"] = task.request_id
        if record.exc_info and (error := record.exc_info[1]):
            # An exception's message may quote a document or a query, so only its type and stack are logged.
            frames = traceback.extract_tb(error.__traceback__)
            line["exception"] = type(error).__name__
            line["stack"] = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
        self._lines.append(json.dumps(line, separators=(",", ":")).encode() + b"\n")

    def close(self) -> None:
        self._closing.set()
        self._writer.join(1)
        super().close()

    def _write(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(_FLUSH_SECONDS)
            with suppress(OSError):
                while self._lines:
                    # Workers share the stream, and a pipe write is atomic up to PIPE_BUF bytes.
                    chunk = self._lines.popleft()
                    while self._lines and len(chunk) + len(self._lines[0]) <= 4096:
                        chunk += self._lines.popleft()
                    os.write(2, chunk)


def start(level: str) -> logging.Handler:
    handler = JsonLog()
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for package in ("sheaf", "sheaf_indexer", "sheaf_assembler", "sheaf_app"):
        logging.getLogger(package).setLevel(level.upper())
    # These put addresses, bodies or queries in their messages.
    for library in ("opensearch", "psycopg", "urllib3"):
        logging.getLogger(library).setLevel(logging.CRITICAL)
    return handler
