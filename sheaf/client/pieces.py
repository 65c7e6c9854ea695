"""Sends a file that is too large for one request."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from sheaf import v1

_PIECE_BYTES = 3 << 20


def send_in_pieces(
    write: v1.DocumentWrite, send: Callable[[v1.DocumentWrite], v1.WriteResult]
) -> v1.WriteResult:
    """Stops at the first piece that decides the outcome, as that of an unchanged or a refused file does."""
    content, part = (
        write.content,
        v1.DocumentWrite(path=write.path, metadata=write.metadata, convert=write.convert),
    )
    if write.HasField("modify_time"):
        part.modify_time.CopyFrom(write.modify_time)
    part.piece.sha256, part.piece.size = hashlib.sha256(content).hexdigest(), len(content)
    for offset in range(0, len(content), _PIECE_BYTES):
        part.content, part.piece.offset = content[offset : offset + _PIECE_BYTES], offset
        if (result := send(part)).outcome != v1.OUTCOME_PARTIAL:
            break
    return result
