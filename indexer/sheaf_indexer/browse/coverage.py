"""How many files a filter selects, and what to know of them. It is cached, since each page repeats it."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator

from sheaf import v1
from sheaf.internal.v1 import Coverage, ListPosition
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.model.filter import FacetFilter
from sheaf_indexer.model.media import counted_media, is_media
from sheaf_indexer.store import files
from sheaf_indexer.store.files import File, State

_KEPT_SECONDS = 600
_HIDING_SHOWN = 5


def coverage_of(snapshot: Snapshot, facet_filter: FacetFilter) -> Coverage:
    cache = snapshot.engine.cache
    key = f"coverage2:{snapshot.collection.revision()}:{hashlib.sha256(repr(facet_filter).encode()).hexdigest()}"
    if cached := cache.get(key):
        return Coverage.FromString(cached)
    documents, skipped = (
        snapshot.count(facet_filter),
        files.count(*snapshot.scope, facet_filter, State.SKIPPED),
    )
    found = Coverage(scan=v1.Scan(complete=True, documents=documents, skipped=skipped))
    found.scan.filter_matches_nothing = bool(facet_filter) and not documents
    media: list[File] = []
    for file in files.with_warnings(*snapshot.scope, facet_filter):
        if _is_skipped_media(file):
            media.append(file)
            continue
        for code, message in file.warnings:
            found.warning_count += 1
            if code not in ("FRONT_MATTER", "MARKUP") and len(found.hiding) < _HIDING_SHOWN:
                found.hiding.add(path=file.path, code=code, message=message)
    found.media.extend([_as_one(media)] if media else [])
    cache.put(key, found.SerializeToString(), _KEPT_SECONDS)
    return found


def warnings_after(
    snapshot: Snapshot, facet_filter: FacetFilter, position: ListPosition
) -> Iterator[tuple[v1.FileWarning, ListPosition]]:
    """Each warning with the position after it, by path, without those of skipped media."""
    for file in files.with_warnings(
        *snapshot.scope, facet_filter, files.path_of(*snapshot.scope, position.id)
    ):
        for number, (code, message) in enumerate([] if _is_skipped_media(file) else file.warnings, 1):
            if file.id != position.id or number > position.offset:
                warning = v1.FileWarning(path=file.path, code=code, message=message)
                yield warning, ListPosition(id=file.id, offset=number)


def _is_skipped_media(file: File) -> bool:
    return file.state == State.SKIPPED and is_media(file.path)


def _as_one(media: list[File]) -> v1.FileWarning:
    code, message = media[0].warnings[0]
    if len(media) > 1:
        code, message = "NOT_TEXT", f"skipped, as one of {counted_media([file.path for file in media])}"
    return v1.FileWarning(path=media[0].path, code=code, message=message)
