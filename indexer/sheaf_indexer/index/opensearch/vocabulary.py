"""A namespace's vocabulary, read from the term dictionary of the `words` field. No document is visited."""

from __future__ import annotations

from collections.abc import Sequence

from sheaf_indexer.index.opensearch.transport import Json, Transport

_MOST_WORDS = 5000
_MOST_NEAR = 200


class OpenSearchVocabulary:
    def __init__(self, transport: Transport, index: str, prefix: str) -> None:
        self._transport, self._index, self._prefix = transport, index, prefix

    def near(self, word: str, edits: int) -> set[str]:
        options = {
            "field": "words",
            "max_edits": edits,
            "prefix_length": len(self._prefix) + (edits > 1),
            "size": _MOST_NEAR,
            # The word may still stand in deleted documents.
            "suggest_mode": "always",
            "max_term_freq": 2**30,
        }
        reply = self._ask(suggest={"near": {"text": self._prefix + word, "term": options}})
        return {
            self._word(option["text"]) for entry in reply["suggest"]["near"] for option in entry["options"]
        }

    def around(self, starts: Sequence[str], ends: Sequence[str]) -> set[str]:
        """Words are letters only, so none has a character that the pattern would read as syntax."""
        either = "|".join([*(f"{start}.*" for start in starts), *(f".*{end}" for end in ends)])
        # A count of zero lists the terms of documents that the query does not match.
        listing = {
            "field": "words",
            "include": f"{self._prefix}({either})",
            "min_doc_count": 0,
            "size": _MOST_WORDS,
        }
        reply = self._ask(query={"term": {"id": -1}}, aggs={"words": {"terms": listing}})
        return {self._word(bucket["key"]) for bucket in reply["aggregations"]["words"]["buckets"]}

    def _ask(self, **body: Json) -> Json:
        return self._transport.search(self._index, {"size": 0, "track_total_hits": False, **body})

    def _word(self, term: str) -> str:
        return term.removeprefix(self._prefix)
