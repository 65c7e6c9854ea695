"""Keeps what the local models have computed, so that a second run over the same sets takes minutes less.

A result depends only on the model and the text, so recall is the same with the cache as without it.
"""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from sheaf_indexer.inference.local import LocalEmbedder, LocalReranker
from sheaf_indexer.inference.protocol import Floats

_FILE = Path(__file__).resolve().parent.parent / ".tools/model-cache.sqlite3"


def _remembered(scope: str, texts: Sequence[str], compute: Callable[[list[str]], Floats]) -> Floats:
    keys = {text: hashlib.sha256(f"{scope}\0{text}".encode()).digest()[:16] for text in texts}
    with closing(sqlite3.connect(_FILE, timeout=60, isolation_level=None)) as cache:
        cache.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;"
            "CREATE TABLE IF NOT EXISTS results (key BLOB PRIMARY KEY, value BLOB)"
        )
        sql = "SELECT value FROM results WHERE key = ?"
        found = {text: row[0] for text, key in keys.items() for row in cache.execute(sql, (key,))}
        if missing := [text for text in keys if text not in found]:
            found |= {text: row.tobytes() for text, row in zip(missing, compute(missing), strict=True)}
            cache.executemany("REPLACE INTO results VALUES (?, ?)", [(keys[t], found[t]) for t in missing])
    return np.stack([np.frombuffer(found[text], np.float32) for text in texts])


def install() -> None:
    _FILE.parent.mkdir(exist_ok=True)
    embed, rerank = LocalEmbedder.in_background, LocalReranker.logits

    def in_background(self: LocalEmbedder, texts: Sequence[str], *, as_queries: bool = False) -> Floats:
        scope = f"{self.fingerprint} {as_queries}"
        return _remembered(scope, texts, lambda new: embed(self, new, as_queries=as_queries))

    def logits(self: LocalReranker, query: str, passages: Sequence[str], seconds: float) -> Floats:
        scope = f"{self.fingerprint} {query}"
        return _remembered(scope, passages, lambda new: rerank(self, query, new, seconds))[:, 0]

    LocalEmbedder.in_background, LocalReranker.logits = in_background, logits
