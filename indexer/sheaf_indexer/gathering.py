"""Gathers the material of one batch, so that the assembler needs a single call."""

from __future__ import annotations

import numpy as np

from sheaf.internal.v1 import GatherRequest, GatherResponse, Position, Source, Term
from sheaf.query import Query, parse_query
from sheaf.rpc.calls import giving_way
from sheaf_indexer import excerpting
from sheaf_indexer.index.protocol import Matches, Scores
from sheaf_indexer.library import Reading
from sheaf_indexer.matching import match
from sheaf_indexer.ordering import next_run
from sheaf_indexer.selection import selection_of
from sheaf_indexer.store import links
from sheaf_indexer.store.files import Body, File

_BACKLINKS_SHOWN = 10
# Keeps a reply under gRPC's 4 MiB.
_MAX_REPLY_BYTES = 2 << 20


def gather(reading: Reading, request: GatherRequest) -> GatherResponse:
    if request.known_revision == reading.revision:
        return GatherResponse(revision=reading.revision)
    selection = selection_of(request.filter)
    query = parse_query(request.topic)
    matches = match(reading, query, selection) if request.topic else None
    run = next_run(reading, request, selection, matches)
    sources = _sources(reading, request, run.documents, matches) if run.documents else []
    cut = len(sources) < len(run.documents)
    return GatherResponse(
        revision=reading.revision,
        position=Position(
            cursor=request.position.cursor, digest=run.digest, identity=reading.collection.identity
        ),
        sources=sources,
        has_more=run.has_more or cut,
        end_cursor=run.documents[len(sources)][0] if cut else run.end_cursor,
        matched_total=run.total,
        total_documents=reading.collection.document_count,
        incomplete=run.incomplete,
        terms=weighted_terms(query, matches) if matches else [],
        phrases=query.phrases,
        filter_matches_nothing=bool(selection) and not run.total and not reading.count(selection),
    )


def weighted_terms(query: Query, matches: Matches) -> list[Term]:
    return [
        Term(text=term.text, weight=term.weight * rarity, word=term.word, found=found, strict=term.strict)
        for term, (rarity, found) in zip(query.terms, matches.rarities, strict=True)
    ]


def _sources(
    reading: Reading, request: GatherRequest, placed: list[tuple[int, File]], matches: Matches | None
) -> list[Source]:
    documents = [file for _, file in placed]
    heads = [file.head for file in documents]
    found = matches.passage_scores([file.id for file in documents]) if matches else {}
    unscored = (np.zeros(1, np.float32), 0.0)
    scores = [excerpting.in_context(*found.get(file.id, unscored)) for file in giving_way(documents)]
    if phrases := parse_query(request.topic).phrases:
        for file, some in zip(giving_way(documents), scores, strict=True):
            excerpting.favour_phrases(some, reading.bodies([file])[file.id], phrases)
    lengths = [head.chars for head in heads]
    per_doc = min(request.chars_per_doc, request.chars)
    if request.by_path or not scores[0].any():
        shown = np.cumsum(np.minimum(lengths, per_doc) + 40)
        reach = int(np.searchsorted(shown, 1.5 * request.chars)) + 1
        chosen = [
            excerpting.choose_by_score([some], [length], per_doc, per_doc)[0]
            for some, length in zip(scores[:reach], lengths, strict=False)
        ]
    else:
        chosen = excerpting.choose_by_score(scores, lengths, per_doc, request.chars)

    backlink_counts = links.backlink_counts(*reading.place, [file.id for file in documents[: len(chosen)]])
    sources: list[Source] = []
    room = _MAX_REPLY_BYTES
    for (cursor, file), head, numbers, some in zip(giving_way(placed), heads, chosen, scores, strict=False):
        linked = backlink_counts.get(file.id, 0)
        source = Source(
            id=file.id,
            cursor=cursor,
            path=file.path,
            title=head.title,
            tags=head.tags,
            aliases=head.aliases,
            sha256=file.sha256,
            summary=head.summary,
            chars=head.chars,
            words=head.words,
            backlinks=links.backlinks(*reading.place, file.id, _BACKLINKS_SHOWN) if linked else [],
            backlinks_count=linked,
        )
        _add_excerpts(source, reading.bodies([file])[file.id], numbers, some, per_doc)
        room -= source.ByteSize()
        if room < 0 and sources:
            break
        sources.append(source)
    return sources


def _add_excerpts(source: Source, body: Body, numbers: list[int], scores: Scores, chars: int) -> None:
    # The lengths differ without a topic, or if the document was rewritten a moment ago.
    if len(scores) == len(body.layout) and scores.any():
        source.excerpts.extend(excerpting.excerpt(body, n, float(scores[n])) for n in numbers)
    if not any(excerpt.text.strip() for excerpt in source.excerpts):
        del source.excerpts[:]
        best = float(scores.max())
        source.excerpts.extend(excerpting.excerpt(body, n, best) for n in excerpting.opening(body, chars))
    source.whole = len(source.excerpts) == len(body.layout)
