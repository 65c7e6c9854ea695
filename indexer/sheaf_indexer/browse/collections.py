"""Lists collections, and the files that a mirrored one knows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sheaf import v1
from sheaf.contract import cursor
from sheaf.contract.arguments import size
from sheaf.contract.messages import without
from sheaf.internal.v1 import KnownFile, ListItemsRequest, ListItemsResponse
from sheaf_indexer import extras
from sheaf_indexer.store import collections, files, schema
from sheaf_indexer.store.collections import Collection
from sheaf_indexer.store.sql.protocol import Database

_PAGE_SIZE = 1000

IsVisible = Callable[[str], bool]


def collection_message(collection: Collection) -> v1.Collection:
    return v1.Collection(
        name=collection.name,
        document_count=collection.document_count,
        revision=collection.revision(),
        folder=collection.folder,
    )


def list_collections(
    database: Database, request: v1.ListCollectionsRequest, is_visible: IsVisible, signing_keys: Sequence[str]
) -> v1.ListCollectionsResponse:
    keys = cursor.signing_keys(schema.signing_key(database), signing_keys)
    given, after = without(request, "cursor"), ""
    if request.cursor:
        envelope = cursor.decode(request.cursor, type(request), keys)
        given.page_size = given.page_size or type(request).FromString(envelope.request).page_size
        after = envelope.position.decode()
    limit = size("page_size", given.page_size, _PAGE_SIZE, _PAGE_SIZE)
    with database.read() as transaction:
        stored = collections.after(transaction, after)
    found = [c for c in stored if given.collection in ("", c.name) and is_visible(c.name)]
    reply = v1.ListCollectionsResponse(collections=map(collection_message, found[:limit]))
    if len(found) > limit:
        envelope = cursor.envelope(given, found[limit - 1].name.encode())
        reply.next_cursor = cursor.encode(envelope, type(request), keys)
    return reply


def collections_status(
    database: Database, request: ListItemsRequest, is_visible: IsVisible
) -> ListItemsResponse:
    with database.read() as transaction:
        visible = [c for c in collections.after(transaction) if is_visible(c.name)]
    reply = v1.GetStatusResponse(page=v1.Page(total=len(visible)), scan=v1.Scan(complete=True))
    for own in (collection for collection in visible if collection.name == request.collection):
        reply.revision, reply.document_count = own.revision(), own.document_count
    position = request.position
    # If the last one listed has been deleted, those after it have moved up by one.
    start = next((n for n, c in enumerate(visible, 1) if c.id == position.id), max(position.seen - 1, 0))
    listed = ListItemsResponse(status=reply)
    for seen, collection in enumerate(visible[start : start + request.limit], start + 1):
        listed.status.collections.append(collection_message(collection))
        listed.positions.add(seen=seen, id=collection.id)
    if start + request.limit < len(visible):
        listed.rest.CopyFrom(listed.positions[-1])
    return listed


def known_files(database: Database, collection: Collection) -> list[KnownFile]:
    with database.read() as transaction:
        stamps = files.stamps(transaction, collection.id, extras.installed())
        return [KnownFile(path=path, stamp=stamp, skipped=skipped) for path, stamp, skipped in stamps]
