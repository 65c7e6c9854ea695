"""`FindCandidates`: the ranking as it is, with no text."""

from __future__ import annotations

from sheaf import v1
from sheaf.batches import first_batch
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.search.reranking.ranking import Ranking
from sheaf_indexer.store import files

# Keeps a reply under gRPC's 4 MiB, however long its paths are.
_PATH_BYTES = 3 << 20


def best_candidates(snapshot: Snapshot, ranking: Ranking, limit: int) -> v1.FindCandidatesResponse:
    ids, scores = (column.tolist() for column in ranking.best(limit))
    found = files.by_ids(*snapshot.scope, ids)
    ranked = ((found[id].path, score) for id, score in zip(ids, scores, strict=True) if id in found)
    reply = v1.FindCandidatesResponse(revision=snapshot.revision, matched_total=ranking.total)
    for path, score in first_batch(ranked, lambda candidate: len(candidate[0].encode()), _PATH_BYTES):
        reply.candidates.add(path=path, score=score)
    return reply
