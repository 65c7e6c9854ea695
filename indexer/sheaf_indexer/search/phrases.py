"""Finds the documents that hold a query's quoted phrases."""

from __future__ import annotations

import hashlib

import numpy as np

from sheaf.cancellation import with_checkpoints
from sheaf.text.query import certain_terms, phrases_in
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Ids
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.store import contents
from sheaf_indexer.store.collections import EntryKind

_PHRASE_SECONDS = 600
_DOCUMENTS_AT_ONCE = 16


def with_phrases(snapshot: Snapshot, phrases: tuple[str, ...], facet_filter: FacetFilter) -> Ids:
    """The index has no positions, so it narrows and the text decides."""
    cache = snapshot.engine.cache
    key = f"phrases:{snapshot.revision}:{hashlib.sha256(repr((phrases, facet_filter)).encode()).hexdigest()}"
    if (cached := cache.get(key)) is not None:
        return np.frombuffer(cached, "<i8")
    terms = {term for phrase in phrases for term in certain_terms(phrase, whole_words=True)}
    candidates = snapshot.searchers[EntryKind.DOCUMENTS].containing(terms, facet_filter).tolist()
    found = []
    for start in range(0, len(candidates), _DOCUMENTS_AT_ONCE):
        documents = snapshot.documents(candidates[start : start + _DOCUMENTS_AT_ONCE])
        for id, body in with_checkpoints(contents.bodies(*snapshot.scope, documents).items()):
            if phrases_in(body.utf8.decode(), phrases) == len(phrases):
                found.append(id)
    ids = np.array(found, "<i8")
    cache.put(key, ids.tobytes(), _PHRASE_SECONDS)
    return ids
