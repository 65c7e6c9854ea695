"""An entry as an OpenSearch document. Its passages are nested in it, so that one version covers them all.

An entry that is too large for one request becomes parts, which hold its terms, and a parent, which holds the
rest. They share an edition, and only parts of the parent's edition count, so its version still covers them all.
"""

from __future__ import annotations

import hashlib
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any

from sheaf.batches import batches
from sheaf.text import analyzer
from sheaf.text.strings import to_json
from sheaf_indexer.index.bm25 import MAX_FREQUENCY
from sheaf_indexer.index.protocol import Entry, EntryKey, Namespace

# Part of the index's name, so that another version builds its own. Raise the number when a field changes.
LAYOUT = hashlib.sha256(f"4 {analyzer.VERSION}".encode()).hexdigest()[:6]
SCORED_PASSAGES = 500
_UNBOUNDED = 2**31 - 1
_DOCUMENT_BYTES = 8 << 20
_PART_BYTES = 3 << 20
# A character has four bytes at most.
_VALUE_CHARS = 1 << 20


def index_definition(shards: int, replicas: int) -> dict[str, Any]:
    """Terms come analysed, and a term query scores only a frequency: `bm25_query.py` applies Sheaf's BM25."""
    terms = {
        "type": "text",
        "analyzer": "whitespace",
        "index_options": "freqs",
        "norms": False,
        "similarity": "frequency",
    }
    number, keyword, mark = {"type": "long"}, {"type": "keyword"}, {"type": "keyword", "doc_values": False}
    return {
        "settings": {
            "number_of_shards": shards,
            "number_of_replicas": replicas,
            "mapping.nested_objects.limit": _UNBOUNDED,
            "max_terms_count": _UNBOUNDED,
            "max_result_window": _UNBOUNDED,
            # So that a namespace that was cleared can be filled again at once, at any version.
            "gc_deletes": "0s",
            "max_inner_result_window": SCORED_PASSAGES,
            "similarity.frequency": {
                "type": "scripted",
                "script": {"source": "return query.boost * doc.freq;"},
            },
        },
        "mappings": {
            "dynamic": "strict",
            "_source": {"enabled": False},
            "properties": {
                "shelf": mark,  # the namespace
                "facets": mark,
                "unranked": mark,
                **dict.fromkeys(("key", "edition", "words"), keyword),
                "whole": terms,
                **dict.fromkeys(("id", "time", "size", "length", "first"), number),
                "passages": {
                    "type": "nested",
                    "properties": {"terms": terms | {"copy_to": "whole"}, "length": number},
                },
            },
        },
    }


def namespace_name(namespace: Namespace) -> str:
    """Also the id of the namespace's marker, whose version is the revision that the index has reached."""
    return f"{namespace.collection:012x}-{namespace.kind}"


def word_prefix(namespace: Namespace) -> str:
    """Words are looked up in the whole index's term dictionary, where this keeps each namespace's together."""
    return f"{namespace_name(namespace)}:"


def entry_id(namespace: Namespace, id: int) -> str:
    return f"{namespace_name(namespace)}-{id}"


def tombstones_name(namespace: Namespace) -> str:
    return f"{namespace_name(namespace)}-gone"


def parts_name(namespace: Namespace) -> str:
    return f"{namespace_name(namespace)}-part"


def tombstone(namespace: Namespace) -> bytes:
    """OpenSearch soon forgets a deletion's version, and a slow writer could then undo it."""
    return _source({"shelf": tombstones_name(namespace), "time": time.time_ns() // 1000})


def sources(namespace: Namespace, entry_key: EntryKey, entry: Entry) -> Iterator[tuple[str, bytes]]:
    """The entry's documents by id: any parts, and last the one with the entry's own id."""
    values: dict[str, list[bytes]] = {"passages": [], "whole": []}
    length = 0
    for passage in entry.passages:
        terms = analyzer.terms(passage)
        length += len(terms)
        kept, *overflow = _cut(terms)
        values["passages"].append(_source({"terms": kept, "length": len(terms)}))
        values["whole"] += map(_source, overflow)
    values["unranked"] = [_source(term) for term in sorted(set(analyzer.terms(entry.unranked)))]
    words = sorted(analyzer.words(entry.passages)) if entry.adds_words else []
    values["words"] = [_source(word_prefix(namespace) + word) for word in words]
    own_id = entry_id(namespace, entry_key.id)
    parent = {
        "shelf": namespace_name(namespace),
        "id": entry_key.id,
        "key": entry_key.key.hex(),
        "time": entry_key.time,
        "facets": entry.facets,
        "size": len(entry.passages),
        "length": length,
    }
    if len(undivided := _joined(parent, values)) <= _DOCUMENT_BYTES:
        yield own_id, undivided
        return
    # The same for every writer of this entry, so that they do not make two sets of parts.
    edition, first = hashlib.sha256(undivided).hexdigest()[:24], 0
    del undivided
    for number, some in enumerate(_divided(values)):
        part = {"shelf": parts_name(namespace), "id": entry_key.id, "edition": edition, "first": first}
        yield f"{own_id}-{edition}-{number}", _joined(part, some)
        first += len(some.get("passages", ()))
    yield own_id, _source(parent | {"edition": edition})


def _source(value: object) -> bytes:
    return to_json(value).encode()


def _joined(fields: dict[str, Any], values: dict[str, list[bytes]]) -> bytes:
    """`fields`, and a list of each kind of `values`, which are JSON already."""
    lists = (b',"%b":[%b]' % (name.encode(), b",".join(some)) for name, some in values.items() if some)
    return b"".join([_source(fields)[:-1], *lists, b"}"])


def _cut(terms: list[str]) -> Iterator[str]:
    """A passage's terms, and then those that it has no room for, which count only in the whole text."""
    if len(terms) > MAX_FREQUENCY:
        # Whoosh counts no more repeats in a passage, for its own score or for the whole text's.
        seen = defaultdict[str, Iterator[int]](count)
        terms = [term for term in terms if next(seen[term]) < MAX_FREQUENCY]
    text, start = " ".join(terms), 0
    while (end := text.find(" ", start + _VALUE_CHARS)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def _divided(values: dict[str, list[bytes]]) -> Iterator[dict[str, list[bytes]]]:
    named = ((name, value) for name, some in values.items() for value in some)
    for part in batches(named, lambda pair: len(pair[1]) + 1, _PART_BYTES):
        yield {name: [value for kind, value in part if kind == name] for name in values}
