"""Computes a MinHash of a document's words. The share of equal bytes in two estimates the share of words in common."""

from __future__ import annotations

import hashlib
import zlib

import numpy as np

from sheaf_indexer.model.document import SIGNATURE_BYTES

# Near-duplicates are alike from their start.
_READ_CHARS = 8000
# Tickets and reports from one template differ in their numbers.
_IGNORED = b"0123456789.,:;!?#*-_|/()[]\"'"
_MULTIPLIERS = np.frombuffer(hashlib.shake_128(b"").digest(4 * SIGNATURE_BYTES), "<u4") | np.uint32(1)


def signature(text: str) -> bytes:
    words = set(text[:_READ_CHARS].encode().lower().translate(None, _IGNORED).split()) or {b""}
    hashes = np.fromiter(map(zlib.crc32, words), np.uint32, len(words))
    least = hashes[(_MULTIPLIERS[:, None] * hashes).argmin(axis=1)]
    return bytes((least >> 8).astype(np.uint8))
