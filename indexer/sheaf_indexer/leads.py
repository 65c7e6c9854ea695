"""`Retrieve`: ranks documents, events and memory notes together, each with the call that reopens it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice

from sheaf import v1
from sheaf.events import searchable_text
from sheaf.query import Query, parse_query, phrases_in
from sheaf.rpc.calls import giving_way
from sheaf.snippets import best_snippet
from sheaf.text import line_ends
from sheaf_indexer import excerpting
from sheaf_indexer.index.protocol import Matches, Scores
from sheaf_indexer.library import Reading
from sheaf_indexer.log.event_text import event_snippet, session_facet
from sheaf_indexer.matching import match
from sheaf_indexer.selection import Selection
from sheaf_indexer.store import notes, sessions
from sheaf_indexer.store.collections import Shelf

SHELVES = {
    v1.SOURCE_DOCUMENTS: Shelf.DOCUMENTS,
    v1.SOURCE_SESSIONS: Shelf.EVENTS,
    v1.SOURCE_MEMORY: Shelf.NOTES,
}
_SNIPPET_CHARS = 400
# Hits may be passed over for lacking a phrase.
_SPARE_HITS = 1000


def term_weights(query: Query, matches: Matches) -> dict[str, float]:
    return {
        term.text: term.weight * rarity
        for term, (rarity, _) in zip(query.terms, matches.rarities, strict=True)
    }


def find_leads(
    reading: Reading, text: str, sources: Iterable[int], limit: int, own_session: int = 0
) -> list[v1.RetrievedCandidate]:
    query, found = parse_query(text), list[v1.RetrievedCandidate]()
    for source in SHELVES.keys() & set(sources):
        found += islice(_Search(reading, query, source, own_session).leads(), limit)
    return sorted(found, key=lambda lead: (-lead.score, lead.source))[:limit]


class _Search:
    def __init__(self, reading: Reading, query: Query, source: v1.Source.ValueType, own_session: int) -> None:
        self._reading, self._query, self._source, self._own_session = reading, query, source, own_session
        self._collection = reading.collection.name
        if source == v1.SOURCE_DOCUMENTS:
            self._matches = match(reading, query, Selection())
        else:
            self._matches = reading.views[SHELVES[source]].search(query.terms, Selection())
        self._weights = term_weights(query, self._matches)

    def leads(self) -> Iterator[v1.RetrievedCandidate]:
        make = {
            v1.SOURCE_DOCUMENTS: self._document,
            v1.SOURCE_SESSIONS: self._event,
            v1.SOURCE_MEMORY: self._note,
        }
        for id, score in giving_way(self._hits()):
            if lead := make[self._source](id, self._matches.passage_scores([id])[id][0]):
                # Rarities differ between shelves. A share of the query's own weight compares.
                lead.source, lead.score = self._source, round(score / sum(self._weights.values()), 4)
                yield lead

    def _hits(self) -> Iterator[tuple[int, float]]:
        """Best first. The caller's own session is left out, however many of the best it holds."""
        own: set[int] = set()
        if self._own_session and self._source == v1.SOURCE_SESSIONS:
            selection = Selection((session_facet(self._own_session),))
            matches = self._reading.views[Shelf.EVENTS].search(self._query.terms, selection)
            own = set(matches.best(matches.total)[0].tolist())
        ids, scores = (column.tolist() for column in self._matches.best(_SPARE_HITS + len(own)))
        return (hit for hit in zip(ids, scores, strict=True) if hit[0] not in own)

    def _has_phrases(self, text: str) -> bool:
        return phrases_in(text, self._query.phrases) == len(self._query.phrases)

    def _document(self, id: int, scores: Scores) -> v1.RetrievedCandidate | None:
        for file in self._reading.documents([id]):
            body = self._reading.bodies([file])[id]
            excerpt = excerpting.excerpt(body, min(int(scores.argmax()), len(body.layout) - 1), 0)
            start, end = best_snippet(excerpt.text, self._weights, _SNIPPET_CHARS)
            read = v1.ReadDocumentRequest(collection=self._collection, path=file.path)
            if excerpt.text.strip():
                read.start_line = excerpt.start_line
                read.end_line = excerpt.start_line + line_ends(excerpt.text.rstrip())
                # The passage may start far into a long line.
                read.start_offset = excerpt.start_offset
            return v1.RetrievedCandidate(
                path=file.path, snippet=excerpt.text[start:end], reread=v1.Call(read_document=read)
            )
        return None

    def _event(self, id: int, scores: Scores) -> v1.RetrievedCandidate | None:
        place = self._reading.place
        listed, event = sessions.listed_by_ids(*place, [id]).get(id), sessions.events(*place, [id]).get(id)
        if not (listed and event and self._has_phrases(searchable_text(event))):
            return None
        name = sessions.names(*place, [listed.session])[listed.session]
        snippet = event_snippet(event, scores, self._weights, _SNIPPET_CHARS)
        read = v1.ReadEventRequest(
            collection=self._collection,
            session_id=name,
            sequence=event.sequence,
            as_json=snippet not in event.content,
        )
        return v1.RetrievedCandidate(
            session_id=name, sequence=event.sequence, snippet=snippet, reread=v1.Call(read_event=read)
        )

    def _note(self, id: int, scores: Scores) -> v1.RetrievedCandidate | None:
        note = notes.by_ids(*self._reading.place, [id]).get(id)
        if not (note and self._has_phrases(note.text)):
            return None
        lines = notes.readable_lines(note)
        line = lines[min(int(scores.argmax()), len(lines) - 1)].removeprefix("- ")
        start, end = best_snippet(line, self._weights, _SNIPPET_CHARS)
        load = v1.LoadMemoryRequest(collection=self._collection, memory_path=note.path)
        return v1.RetrievedCandidate(
            path=note.path, snippet=line[start:end], reread=v1.Call(load_memory=load)
        )
