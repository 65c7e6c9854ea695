"""`Retrieve`: ranks documents, events and memory notes together, each with the call that reopens it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from sheaf import v1
from sheaf.cancellation import with_checkpoints
from sheaf.contract.events import searchable_text
from sheaf.internal.v1 import Excerpt
from sheaf.text import analyzer
from sheaf.text.query import phrases_in
from sheaf.text.sentences import Kind
from sheaf.text.strings import line_ends
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.entries import session_facet
from sheaf_indexer.index.protocol import Scored, Scores
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search import fusion
from sheaf_indexer.search.excerpts import excerpts
from sheaf_indexer.search.reranking.ranking import Ranking
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.search.rewriting.rewriter import rewritten
from sheaf_indexer.search.snippets import best_snippet, event_snippet, term_weights
from sheaf_indexer.store import notes, sessions
from sheaf_indexer.store.collections import EntryKind

ENTRY_KINDS = {
    v1.SOURCE_DOCUMENTS: EntryKind.DOCUMENTS,
    v1.SOURCE_SESSIONS: EntryKind.EVENTS,
    v1.SOURCE_MEMORY: EntryKind.NOTES,
}
_SNIPPET_CHARS = 400
# Hits may be passed over for lacking a phrase.
_SPARE_HITS = 1000


def federated_search(
    snapshot: Snapshot,
    retriever: Retriever,
    text: str,
    history: Sequence[str],
    sources: Iterable[int],
    limit: int,
    own_session: int = 0,
) -> list[v1.RetrievedCandidate]:
    found: list[v1.RetrievedCandidate] = []
    for source in ENTRY_KINDS.keys() & set(sources):
        found += islice(_Search(snapshot, retriever, text, history, source, own_session).candidates(), limit)
    return sorted(found, key=lambda candidate: (-candidate.score, candidate.source))[:limit]


class _Search:
    def __init__(
        self,
        snapshot: Snapshot,
        retriever: Retriever,
        text: str,
        history: Sequence[str],
        source: v1.Source.ValueType,
        own_session: int,
    ) -> None:
        self._snapshot, self._source, self._collection = snapshot, source, snapshot.collection.name
        self._matches: Ranking | Scored
        # The caller's own session is left out, however many of the best it holds.
        self._own: set[int] = set()
        if source == v1.SOURCE_DOCUMENTS:
            self._matches = retriever.documents(text, history, FacetFilter())
            self._query, words = self._matches.query, self._matches.words
        else:
            searcher = snapshot.searchers[ENTRY_KINDS[source]]
            self._query = rewritten(searcher, text, history, FacetFilter())
            self._matches = words = searcher.search(self._query.terms, FacetFilter())
        self._weights = term_weights(self._query, words)
        if source == v1.SOURCE_SESSIONS:
            own_events = None
            if own_session:
                own = searcher.search(self._query.terms, FacetFilter((session_facet(own_session),)))
                self._own = set(own.best(own.total)[0].tolist())
                own_events = partial(sessions.event_ids, *snapshot.scope, own_session)
            near = retriever.neighbours(
                EntryKind.EVENTS, text, history, self._query, own_events, inverted=True
            )
            self._matches = fusion.lifted(words, fusion.lifts_of(near, self._query, words))

    def candidates(self) -> Iterator[v1.RetrievedCandidate]:
        make = {
            v1.SOURCE_DOCUMENTS: self._document,
            v1.SOURCE_SESSIONS: self._event,
            v1.SOURCE_MEMORY: self._note,
        }
        for id, score in with_checkpoints(self._hits()):
            if candidate := make[self._source](id, self._matches.passage_scores([id])[id][0]):
                # IDF differs between indexes, so divide by the query's total weight.
                candidate.score = round(score / (sum(self._weights.values()) or 1), 4)
                candidate.source = self._source
                yield candidate

    def _hits(self) -> Iterator[tuple[int, float]]:
        """Best first."""
        ids, scores = (column.tolist() for column in self._matches.best(_SPARE_HITS + len(self._own)))
        return (hit for hit in zip(ids, scores, strict=True) if hit[0] not in self._own)

    def _has_phrases(self, text: str) -> bool:
        return phrases_in(text, self._query.phrases) == len(self._query.phrases)

    def _document(self, id: int, scores: Scores) -> v1.RetrievedCandidate | None:
        for file in self._snapshot.documents([id]):
            body = self._snapshot.bodies([file])[id]
            parts = [
                part for _, part in excerpts(body, [min(int(scores.argmax()), len(body.passage_table) - 1)])
            ]
            excerpt = max(parts, key=self._part_rank, default=Excerpt())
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

    def _part_rank(self, part: Excerpt) -> tuple[float, bool, bool]:
        """Of parts that match alike, the text is a better hint than the front matter before it."""
        weight = sum(self._weights[term] for term in self._weights.keys() & analyzer.terms(part.text))
        return weight, bool(part.text.strip()), part.block_kinds[0] != Kind.FIELD

    def _event(self, id: int, scores: Scores) -> v1.RetrievedCandidate | None:
        scope = self._snapshot.scope
        row, event = sessions.rows_by_ids(*scope, [id]).get(id), sessions.events(*scope, [id]).get(id)
        if not (row and event and self._has_phrases(searchable_text(event))):
            return None
        name = sessions.names(*scope, [row.session])[row.session]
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
        note = notes.by_ids(*self._snapshot.scope, [id]).get(id)
        if not (note and self._has_phrases(note.text)):
            return None
        lines = notes.readable_lines(note)
        line = lines[min(int(scores.argmax()), len(lines) - 1)].removeprefix("- ")
        start, end = best_snippet(line, self._weights, _SNIPPET_CHARS)
        load = v1.LoadMemoryRequest(collection=self._collection, memory_path=note.path)
        return v1.RetrievedCandidate(
            path=note.path, snippet=line[start:end], reread=v1.Call(load_memory=load)
        )
