"""`GetStatus`: what a collection holds."""

from __future__ import annotations

from itertools import islice

from sheaf import v1
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse
from sheaf_indexer.browsing import lists
from sheaf_indexer.browsing.coverage import coverage_of, warnings_after
from sheaf_indexer.library import Reading
from sheaf_indexer.selection import selection_of
from sheaf_indexer.store import files, links
from sheaf_indexer.store.collections import Collection

_ENTRYPOINTS = ("CURRENT.md", "current.md", "README.md", "Readme.md", "readme.md", "index.md", "INDEX.md")


def status(reading: Reading, request: ListItemsRequest) -> ListItemsResponse:
    asked, place, identity = request.status, request.place, reading.collection.identity
    lists.check_digest(place, identity)
    selection = selection_of(asked.filter)
    coverage = coverage_of(reading, selection)
    scan, warning_count = coverage.scan, coverage.warning_count + len(coverage.media)
    listed = ListItemsResponse()
    reply = listed.status
    reply.MergeFrom(
        v1.GetStatusResponse(
            revision=reading.revision,
            document_count=scan.documents,
            entrypoint=_entrypoint(reading, asked.filter.path_prefix),
            warning_count=warning_count,
            page=v1.Page(total=warning_count if asked.view == v1.STATUS_VIEW_WARNINGS else scan.documents),
            scan=scan,
        )
    )
    after, remaining = files.path_of(*reading.place, place.id), 0
    if asked.view == v1.STATUS_VIEW_DOCUMENTS:
        ids = files.ids_in_path_order(*reading.place, selection, after, request.limit + 1)
        backlink_counts, remaining = links.backlink_counts(*reading.place, ids), len(ids)
        for file in reading.documents(ids[: request.limit]):
            title, tags, *_ = file.head
            reply.documents.add(
                path=file.path, title=title, tags=tags, backlinks_count=backlink_counts.get(file.id)
            )
            listed.places.add(id=file.id, digest=identity)
    elif asked.view == v1.STATUS_VIEW_WARNINGS:
        found = list(islice(warnings_after(reading, selection, place), request.limit + 1))
        remaining = len(found) + len(coverage.media)
        reply.warnings.extend([*(warning for warning, _ in found), *coverage.media][: request.limit])
        for _, following in found[: request.limit]:
            listed.places.add(id=following.id, offset=following.offset, digest=identity)
    if remaining > request.limit:
        listed.rest.CopyFrom(listed.places[-1])
    return listed


def collection_message(collection: Collection) -> v1.Collection:
    return v1.Collection(
        name=collection.name,
        document_count=collection.document_count,
        revision=collection.revision(),
        folder=collection.folder,
    )


def collections_status(visible: list[Collection], request: ListItemsRequest) -> ListItemsResponse:
    reply = v1.GetStatusResponse(page=v1.Page(total=len(visible)), scan=v1.Scan(complete=True))
    for own in (collection for collection in visible if collection.name == request.collection):
        reply.revision, reply.document_count = own.revision(), own.document_count
    place = request.place
    # If the last one listed has been deleted, those after it have moved up by one.
    start = next((n for n, c in enumerate(visible, 1) if c.id == place.id), max(place.seen - 1, 0))
    listed = ListItemsResponse(status=reply)
    for seen, collection in enumerate(visible[start : start + request.limit], start + 1):
        listed.status.collections.append(collection_message(collection))
        listed.places.add(seen=seen, id=collection.id)
    if start + request.limit < len(visible):
        listed.rest.CopyFrom(listed.places[-1])
    return listed


def _entrypoint(reading: Reading, prefix: str) -> str:
    folder = prefix.removeprefix("./").removesuffix("/")
    paths = [f"{folder}/{name}" if folder else name for name in _ENTRYPOINTS]
    found = files.by_paths(*reading.place, paths)
    return next((path for path in paths if path in found and found[path].state == files.State.DOCUMENT), "")
