"""Gathers the material of one batch, so that the assembler needs a single call."""

from __future__ import annotations

import numpy as np

from sheaf.cancellation import with_checkpoints
from sheaf.internal.v1 import EvidenceDocument, GatherRequest, GatherResponse, Position, Term
from sheaf.text.query import Query, parse_query
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Matches, Scores
from sheaf_indexer.model.document import Body
from sheaf_indexer.model.filter import compile_filter
from sheaf_indexer.search import passage_selection
from sheaf_indexer.search.lexical import match
from sheaf_indexer.search.pagination import next_run
from sheaf_indexer.store import links
from sheaf_indexer.store.files import File

_BACKLINKS_SHOWN = 10
# Keeps a reply under gRPC's 4 MiB.
_MAX_REPLY_BYTES = 2 << 20


def gather(snapshot: Snapshot, request: GatherRequest) -> GatherResponse:
    if request.known_revision == snapshot.revision:
        return GatherResponse(revision=snapshot.revision)
    facet_filter = compile_filter(request.filter)
    query = parse_query(request.topic)
    matches = match(snapshot, query, facet_filter) if request.topic else None
    run = next_run(snapshot, request, facet_filter, matches)
    sources = _sources(snapshot, request, run.documents, matches) if run.documents else []
    cut = len(sources) < len(run.documents)
    return GatherResponse(
        revision=snapshot.revision,
        position=Position(
            cursor=request.position.cursor,
            ranking_hash=run.ranking_hash,
            identity=snapshot.collection.identity,
        ),
        sources=sources,
        has_more=run.has_more or cut,
        end_cursor=run.documents[len(sources)][0] if cut else run.end_cursor,
        matched_total=run.total,
        total_documents=snapshot.collection.document_count,
        incomplete=run.incomplete,
        terms=weighted_terms(query, matches) if matches else [],
        phrases=query.phrases,
        filter_matches_nothing=bool(facet_filter) and not run.total and not snapshot.count(facet_filter),
    )


def weighted_terms(query: Query, matches: Matches) -> list[Term]:
    return [
        Term(text=term.text, weight=term.weight * idf, word=term.word, found=found, selects=term.selects)
        for term, (idf, found) in zip(query.terms, matches.idfs, strict=True)
    ]


def _sources(
    snapshot: Snapshot, request: GatherRequest, ranked: list[tuple[int, File]], matches: Matches | None
) -> list[EvidenceDocument]:
    documents = [file for _, file in ranked]
    metadatas = [file.metadata for file in documents]
    found = matches.passage_scores([file.id for file in documents]) if matches else {}
    unscored = (np.zeros(1, np.float32), 0.0)
    scores = [
        passage_selection.in_context(*found.get(file.id, unscored)) for file in with_checkpoints(documents)
    ]
    if phrases := parse_query(request.topic).phrases:
        for file, some in zip(with_checkpoints(documents), scores, strict=True):
            passage_selection.favour_phrases(some, snapshot.bodies([file])[file.id], phrases)
    lengths = [metadata.chars for metadata in metadatas]
    per_doc = min(request.chars_per_doc, request.chars)
    if request.by_path or not scores[0].any():
        shown = np.cumsum(np.minimum(lengths, per_doc) + 40)
        reach = int(np.searchsorted(shown, 1.5 * request.chars)) + 1
        chosen = [
            passage_selection.choose_by_score([some], [length], per_doc, per_doc)[0]
            for some, length in zip(scores[:reach], lengths, strict=False)
        ]
    else:
        chosen = passage_selection.choose_by_score(scores, lengths, per_doc, request.chars)

    backlink_counts = links.backlink_counts(*snapshot.scope, [file.id for file in documents[: len(chosen)]])
    sources: list[EvidenceDocument] = []
    room = _MAX_REPLY_BYTES
    for (cursor, file), metadata, numbers, some in zip(
        with_checkpoints(ranked), metadatas, chosen, scores, strict=False
    ):
        linked = backlink_counts.get(file.id, 0)
        source = EvidenceDocument(
            id=file.id,
            cursor=cursor,
            path=file.path,
            title=metadata.title,
            tags=metadata.tags,
            aliases=metadata.aliases,
            sha256=file.sha256,
            summary=metadata.summary,
            chars=metadata.chars,
            words=metadata.words,
            backlinks=links.backlinks(*snapshot.scope, file.id, _BACKLINKS_SHOWN) if linked else [],
            backlinks_count=linked,
        )
        _add_excerpts(source, snapshot.bodies([file])[file.id], numbers, some, per_doc)
        room -= source.ByteSize()
        if room < 0 and sources:
            break
        sources.append(source)
    return sources


def _add_excerpts(
    source: EvidenceDocument, body: Body, numbers: list[int], scores: Scores, chars: int
) -> None:
    # The lengths differ without a topic, or if the document was rewritten a moment ago.
    if len(scores) == len(body.passage_table) and scores.any():
        source.excerpts.extend(passage_selection.excerpt(body, n, float(scores[n])) for n in numbers)
    if not any(excerpt.text.strip() for excerpt in source.excerpts):
        del source.excerpts[:]
        best = float(scores.max())
        source.excerpts.extend(
            passage_selection.excerpt(body, n, best) for n in passage_selection.opening(body, chars)
        )
    source.whole = len(source.excerpts) == len(body.passage_table)
