"""Has a cross-encoder read the best passages with the question, and lifts those that it rates highly.

Its ratings add to the scores and do not replace them. A model that cannot read the language rates all passages much
alike, and then changes little.
"""

from __future__ import annotations

import heapq
from collections.abc import Callable, Sequence

import numpy as np

from sheaf.ranking.model import MODEL
from sheaf_indexer.embedding.inputs import under_headings
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.inference.protocol import Floats
from sheaf_indexer.search.dense import ByPassage
from sheaf_indexer.search.excerpts import text_of
from sheaf_indexer.search.reranking.ranking import Ranking

_WEIGHTS = MODEL["rerank"]
PASSAGES = 12


def reranked(
    snapshot: Snapshot, ranking: Ranking, rate: Callable[[Sequence[str]], Floats | None]
) -> Ranking | None:
    """None if `rate` gives none."""
    documents = {file.id: file for file in snapshot.documents(ranking.best(PASSAGES)[0].tolist())}
    # A document that only a hop reaches answers what the question leads to, which the model cannot see.
    matching = ranking.matches.among(list(documents))
    candidates = [
        ((float(scores[number]) + whole) * ranking.factor(id), id, number)
        for id, (scores, whole) in ranking.passage_scores([id for id in documents if id in matching]).items()
        for number in np.argsort(-scores, kind="stable")[:PASSAGES].tolist()
        if scores[number]
    ]
    if len(best := heapq.nlargest(PASSAGES, candidates)) < 2:
        return ranking
    bodies = snapshot.bodies([documents[id] for id in {id for _, id, _ in best}])
    texts = [
        under_headings(bodies[id], number, documents[id].metadata.title, text_of(bodies[id], number))
        for _, id, number in best
    ]
    if (logits := rate(texts)) is None:
        return None
    ratings = np.maximum(1 - (logits.max() - logits) / _WEIGHTS["span"], 0).tolist()
    scores_of: ByPassage = {}
    lifts: ByPassage = {}
    for (_, id, number), rating in zip(best, ratings, strict=True):
        # Only the differences count, so that ratings that are all alike change nothing.
        scores_of.setdefault(id, {})[number] = rating - min(ratings)
        lifts.setdefault(id, {})[number] = _WEIGHTS["lift"] * best[0][0] * (rating - min(ratings))
    return ranking.reranked(scores_of, lifts)
