"""An entry as an OpenSearch document. Its passages are nested in it, so that one version covers them all."""

from __future__ import annotations

import hashlib
from typing import Any

from sheaf import analyzer
from sheaf.text import to_json
from sheaf_indexer.index.protocol import Entry, ShelfKey, Stub

# Part of the index's name, so that another version builds its own. Raise the number when the mapping changes.
LAYOUT = hashlib.sha256(f"2 {analyzer.VERSION}".encode()).hexdigest()[:6]
SCORED_PASSAGES = 500
_UNBOUNDED = 2**31 - 1


def index_definition(shards: int, replicas: int) -> dict[str, Any]:
    """Terms come analysed, and a term query scores only a frequency: `searching.py` applies Sheaf's BM25."""
    terms = {
        "type": "text",
        "analyzer": "whitespace",
        "index_options": "freqs",
        "norms": False,
        "similarity": "frequency",
    }
    number, mark = {"type": "long"}, {"type": "keyword", "doc_values": False}
    return {
        "settings": {
            "number_of_shards": shards,
            "number_of_replicas": replicas,
            "mapping.nested_objects.limit": _UNBOUNDED,
            "max_terms_count": _UNBOUNDED,
            "max_result_window": _UNBOUNDED,
            # So that a shelf that was cleared can be filled again at once, at any version.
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
                "shelf": mark,
                "facets": mark,
                "unranked": mark,
                "key": {"type": "keyword"},
                "whole": terms,
                **dict.fromkeys(("id", "time", "size", "length"), number),
                "passages": {
                    "type": "nested",
                    "properties": {"terms": terms | {"copy_to": "whole"}, "length": number},
                },
            },
        },
    }


def shelf_name(shelf: ShelfKey) -> str:
    """Also the id of the shelf's marker, whose version is the revision that the index has reached."""
    return f"{shelf.collection:012x}-{shelf.shelf}"


def entry_id(shelf: ShelfKey, id: int) -> str:
    return f"{shelf_name(shelf)}-{id}"


def tombstone(shelf: ShelfKey) -> str:
    """OpenSearch forgets a deletion's version after a minute, and a slow writer could then undo it."""
    return to_json({"shelf": shelf_name(shelf) + "-gone"})


def document(shelf: ShelfKey, stub: Stub, entry: Entry) -> str:
    passages = [analyzer.terms(passage) for passage in entry.passages]
    return to_json(
        {
            "shelf": shelf_name(shelf),
            "id": stub.id,
            "key": stub.key.hex(),
            "time": stub.time,
            "facets": entry.facets,
            "unranked": sorted(set(analyzer.terms(entry.unranked))),
            "size": len(passages),
            "length": sum(map(len, passages)),
            "passages": [{"terms": " ".join(terms), "length": len(terms)} for terms in passages],
        }
    )
