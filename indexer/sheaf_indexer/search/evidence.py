"""Gathers a batch's documents and their best passages, so that the assembler needs a single call."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from sheaf.batches import first_batch
from sheaf.cancellation import with_checkpoints
from sheaf.internal.v1 import EvidenceDocument, GatherRequest, GatherResponse, Position, Term
from sheaf.text.query import Query
from sheaf.text.sentences import Kind
from sheaf.text.strings import line_ends
from sheaf.v1 import RETRIEVAL_UNSPECIFIED, Correction
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Scored, Scores
from sheaf_indexer.model.document import GENERATED, Body
from sheaf_indexer.model.filter import compile_filter
from sheaf_indexer.search import passage_selection
from sheaf_indexer.search.excerpts import excerpts, with_structures
from sheaf_indexer.search.pagination import next_run
from sheaf_indexer.search.reranking.ranking import Ranking
from sheaf_indexer.search.retriever import Retriever
from sheaf_indexer.search.sentence_nearness import add_sentence_nearness, is_worth_it
from sheaf_indexer.store import links
from sheaf_indexer.store.files import File

_BACKLINKS_SHOWN = 10
# Keeps a reply under gRPC's 4 MiB.
_MAX_REPLY_BYTES = 2 << 20


def gather(snapshot: Snapshot, retriever: Retriever, request: GatherRequest) -> GatherResponse:
    version = retriever.documents_version() if request.topic else b""
    if (request.known_revision, request.known_models_version) == (snapshot.revision, version):
        return GatherResponse(revision=snapshot.revision)
    facet_filter = compile_filter(request.filter)
    query, ranking = Query((), ()), None
    if request.topic:
        ranking = retriever.documents(request.topic, request.history, facet_filter)
        query = ranking.query
    run = next_run(snapshot, request, facet_filter, ranking)
    evidence = _evidence(snapshot, request, run.documents, ranking, query) if run.documents else ()
    documents = first_batch(evidence, EvidenceDocument.ByteSize, _MAX_REPLY_BYTES)
    if ranking and not request.by_path and is_worth_it(ranking, request.chars, request.chars_per_doc):
        add_sentence_nearness(documents, partial(retriever.similarities, ranking.neighbours))
    cut = len(documents) < len(run.documents)
    return GatherResponse(
        revision=snapshot.revision,
        position=Position(
            cursor=request.position.cursor,
            ranking_hash=run.ranking_hash,
            identity=snapshot.collection.identity,
        ),
        documents=documents,
        has_more=run.has_more or cut,
        end_cursor=run.documents[len(documents)][0] if cut else run.end_cursor,
        matched_total=run.total,
        total_documents=snapshot.collection.document_count,
        incomplete=run.incomplete,
        terms=weighted_terms(query, ranking.matches) if ranking else [],
        corrections=[Correction(word=word, corrected=meant) for word, meant in query.corrections],
        phrases=query.phrases,
        filter_matches_nothing=bool(facet_filter) and not run.total and not snapshot.count(facet_filter),
        retrieval=retriever.used if ranking else RETRIEVAL_UNSPECIFIED,
        models_version=version,
        degraded=retriever.degraded,
        trust=ranking.neighbours.trust if ranking else 0,
        best_similarity=ranking.neighbours.best_similarity if ranking else 0,
    )


def weighted_terms(query: Query, matches: Scored) -> list[Term]:
    return [
        Term(
            text=term.text,
            weight=term.weight * idf,
            word=term.word,
            found=found,
            selects=term.selects,
            origin=term.origin,
        )
        for term, (idf, found) in zip(query.terms, matches.idfs, strict=True)
    ]


def _evidence(
    snapshot: Snapshot,
    request: GatherRequest,
    ranked: list[tuple[int, File]],
    ranking: Ranking | None,
    query: Query,
) -> Iterator[EvidenceDocument]:
    """For as many of the leading documents as the batch is likely to have space for."""
    files = [file for _, file in ranked]
    metadata_of = cache(lambda number: files[number].metadata)
    scores = _passage_scores(snapshot, files, ranking, query.phrases)
    lifts = _rerank(snapshot, files, ranking, scores) if ranking and not request.by_path else {}
    per_doc = min(request.chars_per_doc, request.chars)
    by_score = not request.by_path and scores[0].any()
    choose = passage_selection.choose_by_score if by_score else passage_selection.choose_in_order
    chosen = choose(
        scores, lambda n: metadata_of(n).chars - metadata_of(n).noise_chars, per_doc, request.chars
    )
    backlink_counts = links.backlink_counts(*snapshot.scope, [file.id for file in files[: len(chosen)]])
    for number, numbers in enumerate(with_checkpoints(chosen)):
        (cursor, file), metadata, some = ranked[number], metadata_of(number), scores[number]
        linked = backlink_counts.get(file.id, 0)
        document = EvidenceDocument(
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
            # A budget that turns documents away has no space for these.
            backlinks=links.backlinks(*snapshot.scope, file.id, _BACKLINKS_SHOWN)
            if linked and len(chosen) == len(files)
            else [],
            backlinks_count=linked,
            generated=file.signature == GENERATED and not (ranking and ranking.code.asks_for_generated),
        )
        body = snapshot.bodies([file])[file.id]
        signals = {"hop_score": lifts.get(file.id)}
        if ranking:
            signals["nearness"] = ranking.neighbours.nearness.get(file.id)
            signals["defines"] = ranking.code.defines.get(file.id)
            signals["rerank_score"] = ranking.rerank_scores.get(file.id)
        _add_excerpts(document, body, numbers, some, {name: s for name, s in signals.items() if s}, per_doc)
        if ranking and file.id in lifts:
            document.linked_lines.extend(_linked_lines(body, ranking.hops[file.id].fragment))
        document.whole &= not metadata.noise_chars
        yield document


def _passage_scores(
    snapshot: Snapshot, files: list[File], ranking: Ranking | None, phrases: Sequence[str]
) -> list[Scores]:
    found = ranking.passage_scores([file.id for file in files]) if ranking else {}
    unscored = (np.zeros(1, np.float32), 0.0)
    scores = passage_selection.in_context([found.get(file.id, unscored) for file in files])
    if phrases:
        for file, some in zip(with_checkpoints(files), scores, strict=True):
            passage_selection.favour_phrases(some, snapshot.bodies([file])[file.id], phrases)
    return scores


def _rerank(
    snapshot: Snapshot, files: list[File], ranking: Ranking, scores: list[Scores]
) -> dict[int, dict[int, float]]:
    """Carries the documents' demotions and lifts over to their passages. Returns the lifts, by document and passage."""
    lifts = {}
    for file, some in zip(files, scores, strict=True):
        if (factor := ranking.factor(file.id)) < 1:
            some *= factor
        if hop := ranking.hops.get(file.id):
            named = (
                passage_selection.linked_passages(snapshot.bodies([file])[file.id], hop.fragment)
                if hop.fragment
                else []
            )
            lifted = [number for number in named if number < len(some)] or [int(some.argmax())]
            lifts[file.id] = {number: ranking.lift(hop, float(some[number])) for number in lifted}
            some[lifted] += np.array(list(lifts[file.id].values()), np.float32)
    return lifts


def _linked_lines(body: Body, fragment: str) -> list[int]:
    block = passage_selection.linked_block(body, fragment)
    ends = (block.start, block.stop) if block else ()
    return [line_ends(body.utf8[:end].decode(errors="ignore")) + 1 for end in ends]


def _add_excerpts(
    document: EvidenceDocument,
    body: Body,
    numbers: list[int],
    scores: Scores,
    signals: dict[str, dict[int, float]],
    chars: int,
) -> None:
    """`signals` has values for further fields of an excerpt, by the number of its passage."""

    def add(numbers: list[int], score_of: Callable[[int], float]) -> None:
        numbers, cut = with_structures(body.passage_table, numbers, chars)
        document.cut_structures[:] = cut
        document.whole = len(numbers) == len(body.passage_table)
        del document.excerpts[:]
        for number, excerpt in excerpts(body, numbers, document.title):
            excerpt.score = score_of(number)
            for field, values in signals.items():
                setattr(excerpt, field, values.get(number, 0.0))
            document.excerpts.append(excerpt)

    # The lengths differ without a topic, or if the document was rewritten a moment ago.
    if is_scored := len(scores) == len(body.passage_table) and scores.any():
        add(numbers, scores.item)
    if not any(
        excerpt.text.strip() and excerpt.block_kinds[0] != Kind.FIELD for excerpt in document.excerpts
    ):
        best = float(scores.max())
        add(sorted({*passage_selection.opening(body, chars), *numbers * bool(is_scored)}), lambda _: best)
