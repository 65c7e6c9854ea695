"""The order of a walk, and the next run of documents in it. This is where exactly-once is kept."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass

import numpy as np

from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import GatherRequest, Position
from sheaf_indexer.index.protocol import Ids, Matches
from sheaf_indexer.library import Reading
from sheaf_indexer.selection import Selection
from sheaf_indexer.store import files
from sheaf_indexer.store.files import File

MAX_RANKED = 10_000
# An hour, and the time for which the batch that starts a walk may itself be cached.
_RANKING_SECONDS = 3600 + 600


@dataclass(frozen=True, slots=True)
class Run:
    """Documents with their places in the order."""

    documents: list[tuple[int, File]]
    has_more: bool
    end_cursor: int
    total: int
    digest: bytes = b""
    incomplete: bool = False


def next_run(reading: Reading, request: GatherRequest, selection: Selection, matches: Matches | None) -> Run:
    position = request.position
    if position.identity and position.identity != reading.collection.identity:
        raise SheafError(Reason.TOKEN_STALE, "the collection was deleted or restored; start again")
    members = None if request.all_documents else matches
    if request.by_path or matches is None:
        return _by_path(reading, position, request.max_docs, selection, members)
    total, ranking, digest = _frozen_ranking(reading, request, selection, matches)

    # A document that has gone or stopped matching keeps its place, so that no other moves.
    found: list[tuple[int, File]] = []
    cursor = position.cursor
    while len(found) <= request.max_docs and cursor < len(ranking):
        ids = ranking[cursor : cursor + request.max_docs + 1].tolist()
        wanted = members.among(ids) if members else files.selected(*reading.place, selection, ids)
        alive = {file.id: file for file in reading.documents([id for id in ids if id in wanted])}
        found += [(place, alive[id]) for place, id in enumerate(ids, cursor) if id in alive]
        cursor += len(ids)
    has_more = len(found) > request.max_docs
    end = found[request.max_docs][0] if has_more else len(ranking)
    return Run(found[: request.max_docs], has_more, end, total, digest, total > len(ranking))


def _by_path(
    reading: Reading, position: Position, limit: int, selection: Selection, members: Matches | None
) -> Run:
    after = files.path_of(*reading.place, position.after_id)
    documents: list[File] = []
    while len(documents) <= limit:
        if members:
            # The index may be ahead of this view of the store, which then has no path for its last id.
            ids, after = members.in_key_order(after, limit + 1)
        else:
            ids = files.ids_in_path_order(*reading.place, selection, after, limit + 1)
        documents += reading.documents(ids)
        if len(ids) <= limit or not members:
            break
    placed = list(enumerate(documents[:limit], position.cursor))
    total = members.total if members else reading.count(selection)
    return Run(placed, len(documents) > limit, position.cursor + len(placed), total)


def _frozen_ranking(
    reading: Reading, request: GatherRequest, selection: Selection, matches: Matches
) -> tuple[int, Ids, bytes]:
    """How many documents matched, the first of them in order, and the digest of that order."""
    cache, wanted = reading.library.cache, request.position.digest
    prefix = f"ranking:{reading.collection.id:x}:"
    if wanted and (frozen := cache.get(prefix + wanted.hex())):
        return int.from_bytes(frozen[:8]), np.frombuffer(frozen, "<i8", offset=8), wanted
    ranking, total = matches.best(MAX_RANKED)[0], matches.total
    if request.all_documents:
        rest = np.array(files.ids_in_path_order(*reading.place, selection, limit=MAX_RANKED), np.int64)
        ranking = np.append(ranking, rest[~np.isin(rest, ranking)])[:MAX_RANKED]
        total = reading.count(selection)
    frozen = total.to_bytes(8) + ranking.astype("<i8").tobytes()
    digest = hashlib.sha256(frozen).digest()[:8]
    if wanted and digest != wanted:
        raise SheafError(
            Reason.TOKEN_STALE,
            "the walk's ranking has left the cache, and the documents have changed since; "
            "start again, or walk in path order, which needs no ranking",
        )
    cache.put(prefix + digest.hex(), frozen, _RANKING_SECONDS)
    return total, ranking, digest
