"""`Retrieve`: ranks documents, events, memory notes and facts together, each with the call that reopens it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from sheaf import v1
from sheaf.cancellation import with_checkpoints
from sheaf.contract.events import searchable_text
from sheaf.internal.v1 import Excerpt, FederatedSearchRequest
from sheaf.text import analyzer
from sheaf.text.query import Query, phrases_in
from sheaf.text.sentences import Kind
from sheaf.text.strings import line_ends
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.histories import History
from sheaf_indexer.index.protocol import Scored, Scores, Searcher
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search.events.facts import matching_facts
from sheaf_indexer.search.events.hits import EventHits
from sheaf_indexer.search.events.question import Question
from sheaf_indexer.search.excerpts import excerpts
from sheaf_indexer.search.reranking.ranking import Ranking
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.search.rewriting.rewriter import rewritten
from sheaf_indexer.search.snippets import best_snippet, event_snippet, term_weights
from sheaf_indexer.store import facts, notes, sessions
from sheaf_indexer.store.collections import EntryKind

_SNIPPET_CHARS = 400
# Hits may be passed over for lacking a phrase.
_SPARE_HITS = 1000
_KINDS = {
    v1.SOURCE_DOCUMENTS: EntryKind.DOCUMENTS,
    v1.SOURCE_MEMORY: EntryKind.NOTES,
    v1.SOURCE_SESSIONS: EntryKind.EVENTS,
    v1.SOURCE_FACTS: EntryKind.EVENTS,
}


def shared_indexes(sources: Iterable[int], user_id: str) -> set[EntryKind]:
    """Those that a search of the sources needs. A user's events are in none of them."""
    unshared = {v1.SOURCE_FACTS, v1.SOURCE_SESSIONS} if user_id else {v1.SOURCE_FACTS}
    return {kind for source, kind in _KINDS.items() if source in sources and source not in unshared}


def federated_search(
    snapshot: Snapshot,
    retriever: Retriever,
    request: FederatedSearchRequest,
    question: Question,
    own_session: int = 0,
) -> list[v1.RetrievedCandidate]:
    """The caller's own session is left out."""
    search = _Search(snapshot, retriever, request, question, own_session)
    found: list[v1.RetrievedCandidate] = []
    for source in set(request.sources):
        found += islice(search.candidates(source), request.limit)
    return sorted(found, key=lambda candidate: (-candidate.score, candidate.source))[: request.limit]


class _Search:
    def __init__(
        self,
        snapshot: Snapshot,
        retriever: Retriever,
        request: FederatedSearchRequest,
        question: Question,
        own_session: int,
    ) -> None:
        self._snapshot, self._retriever, self._request = snapshot, retriever, request
        self._question, self._own_session, self._collection = question, own_session, snapshot.collection.name
        after, before = (
            getattr(request, name).ToMicroseconds() if request.HasField(name) else None
            for name in ("after", "before")
        )
        self._times = FacetFilter(after=after, before=before)

    @cached_property
    def _of_user(self) -> History | None:
        snapshot, owner = self._snapshot, self._request.user_id.encode()
        return (
            snapshot.engine.histories.of_user(snapshot.transaction, snapshot.collection, owner)
            if owner
            else None
        )

    def candidates(self, source: v1.Source.ValueType) -> Iterator[v1.RetrievedCandidate]:
        """Best first."""
        # In an empty index every word would look misspelt, and be searched for in vain.
        if not self._snapshot.collection.revisions[_KINDS[source]]:
            return
        rank, make = {
            v1.SOURCE_DOCUMENTS: (self._rank_documents, self._document),
            v1.SOURCE_SESSIONS: (self._rank_events, self._event),
            v1.SOURCE_MEMORY: (self._rank_notes, self._note),
            v1.SOURCE_FACTS: (self._rank_facts, self._fact),
        }[source]
        for id, score in with_checkpoints(rank()):
            # The index may lack an event that is only of the period.
            passages, _ = self._matches.passage_scores([id]).get(id, (np.zeros(1, np.float32), 0.0))
            if candidate := make(id, passages):
                # IDF differs between indexes, so divide by the query's total weight.
                candidate.score = round(score / (sum(self._weights.values()) or 1), 4)
                candidate.source = source
                yield candidate

    def _use(self, query: Query, words: Scored, matches: Ranking | Scored) -> None:
        self._query, self._weights, self._matches = query, term_weights(query, words), matches

    def _best(self) -> Iterable[tuple[int, float]]:
        return zip(*(column.tolist() for column in self._matches.best(_SPARE_HITS)), strict=True)

    def _rank_documents(self) -> Iterable[tuple[int, float]]:
        ranking = self._retriever.documents(self._request.query, self._request.history, self._times)
        self._use(ranking.query, ranking.words, ranking)
        return self._best()

    def _rank_events(self) -> Iterable[tuple[int, float]]:
        asked = (self._question, self._request.history, self._times, self._own_session)
        hits = EventHits(self._snapshot, self._retriever, self._of_user, *asked)
        self._use(hits.query, hits.words, hits.matches)
        return hits.best()

    def _rank_notes(self) -> Iterable[tuple[int, float]]:
        if self._times:
            return ()
        self._search(self._snapshot.searchers[EntryKind.NOTES])
        return self._best()

    def _rank_facts(self) -> Iterable[tuple[int, float]]:
        request, own = self._request, self._of_user and self._of_user.own
        if not own or not (current := facts.current(*self._snapshot.scope, request.user_id.encode())):
            return ()
        self._search(own.words)
        ids = current.keys() & own.words.containing((), self._times).tolist()
        return matching_facts(self._retriever, own, ids, request.query, request.history, self._query).items()

    def _search(self, searcher: Searcher) -> None:
        query = rewritten(searcher, self._request.query, self._request.history, FacetFilter())
        words = searcher.search(query.terms, FacetFilter())
        self._use(query, words, words)

    def _has_phrases(self, text: str) -> bool:
        return phrases_in(text, self._query.phrases) == len(self._query.phrases)

    def _document(self, id: int, scores: Scores) -> v1.RetrievedCandidate | None:
        for file in self._snapshot.documents([id]):
            body = self._snapshot.bodies([file])[id]
            parts = [
                part for _, part in excerpts(body, [min(int(scores.argmax()), len(body.passage_table) - 1)])
            ]
            excerpt = parts[0] if len(parts) == 1 else max(parts, key=self._part_rank, default=Excerpt())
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
            session_id=name,
            sequence=event.sequence,
            snippet=snippet,
            reread=v1.Call(read_event=read),
            create_time=event.create_time,
            role=event.role,
        )

    def _fact(self, id: int, scores: Scores) -> v1.RetrievedCandidate | None:
        text = sessions.events(*self._snapshot.scope, [id])[id]
        if not self._has_phrases(f"{text.name}\n{text.content}"):
            return None
        listing = v1.ListFactsRequest(collection=self._collection, user_id=self._request.user_id)
        return v1.RetrievedCandidate(
            key=text.name,
            snippet=event_snippet(text, scores, self._weights, _SNIPPET_CHARS),
            create_time=text.create_time,
            reread=v1.Call(list_facts=listing),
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
