"""Tells whether a model is the one that made the store's vectors, by what it makes of a few fixed sentences.

So another model behind the same name or URL gets a new key, and one model under two names keeps its vectors.
"""

from __future__ import annotations

import hashlib

import numpy as np

from sheaf_indexer.index.vector.protocol import unit
from sheaf_indexer.inference.catalog import Choice
from sheaf_indexer.inference.protocol import Embedder, Floats, ModelError
from sheaf_indexer.store import embedding_model
from sheaf_indexer.store.embedding_model import StoredModel
from sheaf_indexer.store.sql.protocol import Database

# Their mean also says how similar a query is to text that has nothing to do with it.
_PROBES = (
    "The ferry leaves the north pier at dawn.",
    "Moss grows thickest on the shaded side of a wall.",
    "Her cousin once played the oboe in a town band.",
    "Bronze is mostly copper, with some tin.",
)
_SAME_MODEL_FROM = 0.99


def probed(embedder: Embedder, seconds: float) -> Floats:
    return unit(embedder.queries(_PROBES, seconds)).mean(axis=0)  # type: ignore[no-any-return]


def stored_probe(stored: StoredModel) -> Floats:
    return np.frombuffer(bytes.fromhex(stored.probe), "<f4")


def recorded(database: Database, choice: Choice, embedder: Embedder, probe: Floats) -> StoredModel:
    """The store's model, once it is known to be this one. Raises if the store has since been given another choice."""
    with database.read() as transaction:
        stored = embedding_model.get(transaction)
    if not (stored.verified and _is_same(stored, embedder, probe)):
        with database.write() as transaction:
            stored = embedding_model.lock(transaction)
            if (stored.name, stored.url) == choice:
                stored = _with_identity(stored, embedder, probe)
                embedding_model.put(transaction, stored)
    if (stored.name, stored.url) != choice:
        raise ModelError("the embedding model has just been changed")
    return stored


def _is_same(stored: StoredModel, embedder: Embedder, probe: Floats) -> bool:
    known = stored_probe(stored)
    return (stored.fingerprint, len(known)) == (embedder.fingerprint, len(probe)) and (
        np.array_equal(known, probe) or float(unit(known) @ unit(probe)) >= _SAME_MODEL_FROM
    )


def _with_identity(stored: StoredModel, embedder: Embedder, probe: Floats) -> StoredModel:
    if _is_same(stored, embedder, probe):
        return stored._replace(verified=True)
    # The same in every store, so that a backup's vectors serve where it is restored.
    successor = stored.key if stored.fingerprint == embedder.fingerprint else ""
    key = hashlib.sha256(f"{embedder.fingerprint} {len(probe)} {successor}".encode()).hexdigest()[:16]
    return StoredModel(
        stored.name, stored.url, True, key, embedder.fingerprint, probe.astype("<f4").tobytes().hex()
    )
