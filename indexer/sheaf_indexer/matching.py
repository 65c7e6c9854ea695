"""Matches a query against a collection's documents, quoted phrases included."""

from __future__ import annotations

import hashlib

import numpy as np

from sheaf.query import Query, certain_terms, phrases_in
from sheaf.rpc.calls import giving_way
from sheaf_indexer.index.protocol import Ids, Matches
from sheaf_indexer.library import Reading
from sheaf_indexer.selection import Selection
from sheaf_indexer.store import files
from sheaf_indexer.store.collections import Shelf

_PHRASE_SECONDS = 600
_DOCUMENTS_AT_ONCE = 16


def match(reading: Reading, query: Query, selection: Selection) -> Matches:
    only = _with_phrases(reading, query.phrases, selection) if query.phrases else None
    return reading.views[Shelf.DOCUMENTS].search(query.terms, selection, only)


def _with_phrases(reading: Reading, phrases: tuple[str, ...], selection: Selection) -> Ids:
    """The index has no positions, so it narrows and the text decides."""
    cache = reading.library.cache
    key = f"phrases:{reading.revision}:{hashlib.sha256(repr((phrases, selection)).encode()).hexdigest()}"
    if (cached := cache.get(key)) is not None:
        return np.frombuffer(cached, "<i8")
    terms = {term for phrase in phrases for term in certain_terms(phrase, whole_words=True)}
    candidates = reading.views[Shelf.DOCUMENTS].containing(terms, selection).tolist()
    found = []
    for start in range(0, len(candidates), _DOCUMENTS_AT_ONCE):
        documents = reading.documents(candidates[start : start + _DOCUMENTS_AT_ONCE])
        for id, body in giving_way(files.bodies(*reading.place, documents).items()):
            if phrases_in(body.utf8.decode(), phrases) == len(phrases):
                found.append(id)
    ids = np.array(found, "<i8")
    cache.put(key, ids.tobytes(), _PHRASE_SECONDS)
    return ids
