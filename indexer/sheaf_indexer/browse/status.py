"""`GetStatus`: what a collection holds."""

from __future__ import annotations

from itertools import islice

from sheaf import v1
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse
from sheaf_indexer.browse import list_pages
from sheaf_indexer.browse.coverage import coverage_of, warnings_after
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.embedding.progress import progress
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.model.filter import compile_filter
from sheaf_indexer.store import files, links

_ENTRYPOINTS = ("CURRENT.md", "current.md", "README.md", "Readme.md", "readme.md", "index.md", "INDEX.md")


def status(snapshot: Snapshot, request: ListItemsRequest, models: Models) -> ListItemsResponse:
    asked, position, identity = request.status, request.position, snapshot.collection.identity
    list_pages.check_unchanged(position, identity)
    facet_filter = compile_filter(asked.filter)
    coverage = coverage_of(snapshot, facet_filter)
    scan, warning_count = coverage.scan, coverage.warning_count + len(coverage.media)
    listed = ListItemsResponse()
    reply = listed.status
    reply.MergeFrom(
        v1.GetStatusResponse(
            revision=snapshot.revision,
            document_count=scan.documents,
            entrypoint=_entrypoint(snapshot, asked.filter.path_prefix),
            warning_count=warning_count,
            page=v1.Page(total=warning_count if asked.view == v1.STATUS_VIEW_WARNINGS else scan.documents),
            scan=scan,
            embedding=progress(*snapshot.scope, models),
        )
    )
    after, remaining = files.path_of(*snapshot.scope, position.id), 0
    if asked.view == v1.STATUS_VIEW_DOCUMENTS:
        ids = files.ids_in_path_order(*snapshot.scope, facet_filter, after, request.limit + 1)
        backlink_counts, remaining = links.backlink_counts(*snapshot.scope, ids), len(ids)
        for file in snapshot.documents(ids[: request.limit]):
            title, tags, *_ = file.metadata
            reply.documents.add(
                path=file.path, title=title, tags=tags, backlinks_count=backlink_counts.get(file.id)
            )
            listed.positions.add(id=file.id, fingerprint=identity)
    elif asked.view == v1.STATUS_VIEW_WARNINGS:
        found = list(islice(warnings_after(snapshot, facet_filter, position), request.limit + 1))
        remaining = len(found) + len(coverage.media)
        reply.warnings.extend([*(warning for warning, _ in found), *coverage.media][: request.limit])
        for _, following in found[: request.limit]:
            listed.positions.add(id=following.id, offset=following.offset, fingerprint=identity)
    if remaining > request.limit:
        listed.rest.CopyFrom(listed.positions[-1])
    return listed


def _entrypoint(snapshot: Snapshot, prefix: str) -> str:
    folder = prefix.removeprefix("./").removesuffix("/")
    paths = [f"{folder}/{name}" if folder else name for name in _ENTRYPOINTS]
    found = files.by_paths(*snapshot.scope, paths)
    return next((path for path in paths if path in found and found[path].state == files.State.DOCUMENT), "")
