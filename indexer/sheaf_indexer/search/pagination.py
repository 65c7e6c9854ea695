"""The order of a walk, and the next run of documents in it. This is where exactly-once is kept."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import GatherRequest, Position
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.index.protocol import Ids
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.search.reranking.ranking import Ranking
from sheaf_indexer.store import files
from sheaf_indexer.store.files import File

MAX_RANKED = 10_000
# An hour, and the time for which the batch that starts a walk may itself be cached.
_RANKING_SECONDS = 3600 + 600


@dataclass(frozen=True, slots=True)
class Run:
    """Documents with their positions in the order."""

    documents: list[tuple[int, File]]
    has_more: bool
    end_cursor: int
    total: int
    ranking_hash: bytes = b""
    incomplete: bool = False


def next_run(
    snapshot: Snapshot, request: GatherRequest, facet_filter: FacetFilter, matches: Ranking | None
) -> Run:
    position = request.position
    if position.identity and position.identity != snapshot.collection.identity:
        raise SheafError(Reason.TOKEN_STALE, "the collection was deleted or restored; start again")
    members = None if request.all_documents else matches
    if request.by_path or matches is None:
        return _by_path(snapshot, position, request.max_docs, facet_filter, members)
    total, ranking, ranking_hash = _frozen_ranking(snapshot, request, facet_filter, matches)

    # A document that has gone or stopped matching keeps its position, so that no other moves.
    found: list[tuple[int, File]] = []
    cursor = position.cursor
    while len(found) <= request.max_docs and cursor < len(ranking):
        signed = ranking[cursor : cursor + request.max_docs + 1].tolist()
        ids = list(map(abs, signed))
        wanted = members.among(ids) if members else files.selected(*snapshot.scope, facet_filter, ids)
        if displaced := [-id for id in signed if id < 0 and -id not in wanted]:
            # A quoted phrase makes a match by words of all that hold it, so these have none to lose.
            wanted |= files.selected(*snapshot.scope, facet_filter, displaced)
        alive = {file.id: file for file in snapshot.documents([id for id in ids if id in wanted])}
        found += [(index, alive[id]) for index, id in enumerate(ids, cursor) if id in alive]
        cursor += len(ids)
    count = request.max_docs
    if not position.cursor:
        # The batch that answers the question is not filled up with a crowd of near-duplicates.
        count = next(
            (n for n, (_, file) in enumerate(found[:count]) if n and matches.is_crowd(file.id)), count
        )
    has_more = len(found) > count
    end = found[count][0] if has_more else len(ranking)
    return Run(found[:count], has_more, end, total, ranking_hash, total > len(ranking))


def _by_path(
    snapshot: Snapshot, position: Position, limit: int, facet_filter: FacetFilter, members: Ranking | None
) -> Run:
    start = after = files.path_of(*snapshot.scope, position.after_id)
    documents: list[File] = []
    while len(documents) <= limit:
        if members:
            # The index may be ahead of this snapshot of the store, which then has no path for its last id.
            ids, after = members.words.in_key_order(after, limit + 1)
        else:
            ids = files.ids_in_path_order(*snapshot.scope, facet_filter, after, limit + 1)
        documents += snapshot.documents(ids)
        if len(ids) <= limit or not members:
            break
    if members and members.by_meaning:
        near = [file for file in snapshot.documents(list(members.by_meaning)) if file.path.encode() > start]
        documents = sorted(
            {file.id: file for file in documents + near}.values(), key=lambda file: file.path.encode()
        )
    numbered = list(enumerate(documents[:limit], position.cursor))
    total = members.matches.total if members else snapshot.count(facet_filter)
    return Run(numbered, len(documents) > limit, position.cursor + len(numbered), total)


def _frozen_ranking(
    snapshot: Snapshot, request: GatherRequest, facet_filter: FacetFilter, matches: Ranking
) -> tuple[int, Ids, bytes]:
    """How many documents matched, the first of them in order, and the hash of that order.

    The id of one that only a model led to is negative. It keeps its place when other vectors arrive, or the model goes.
    """
    cache, wanted = snapshot.engine.cache, request.position.ranking_hash
    prefix = f"ranking:{snapshot.collection.id:x}:"
    if wanted and (frozen := cache.get(prefix + wanted.hex())):
        return int.from_bytes(frozen[:8]), np.frombuffer(frozen, "<i8", offset=8), wanted
    ranking, total = matches.best(MAX_RANKED)[0], matches.total
    if request.all_documents:
        rest = np.array(files.ids_in_path_order(*snapshot.scope, facet_filter, limit=MAX_RANKED), np.int64)
        ranking = np.append(ranking, rest[~np.isin(rest, ranking)])[:MAX_RANKED]
        total = snapshot.count(facet_filter)
    elif matches.matches is not matches.words:
        led_to = [*matches.by_meaning, *matches.hops]
        ranking = np.where(
            np.isin(ranking, list(set(led_to) - matches.words.among(led_to))), -ranking, ranking
        )
    frozen = total.to_bytes(8) + ranking.astype("<i8").tobytes()
    ranking_hash = hashlib.sha256(frozen).digest()[:8]
    if wanted and ranking_hash != wanted:
        raise SheafError(
            Reason.TOKEN_STALE,
            "the walk's ranking has left the cache, and the documents, their vectors or Sheaf have changed since; "
            "start again, or walk in path order, which needs no ranking",
        )
    cache.put(prefix + ranking_hash.hex(), frozen, _RANKING_SECONDS)
    return total, ranking, ranking_hash
