"""Deletes a collection, or binds it to a folder."""

from __future__ import annotations

from sheaf.errors import Reason, SheafError, quoted
from sheaf_indexer.engine import Engine, namespaces_of
from sheaf_indexer.ingest.erasure import erase_now
from sheaf_indexer.store import collections
from sheaf_indexer.store.collections import Collection


def delete_collection(engine: Engine, name: str) -> None:
    with engine.database.write() as transaction:
        collection = collections.lock(transaction, name, create=False)
        collections.delete(transaction, collection)
    erase_now(engine, namespaces_of(collection.id))


def bind_folder(engine: Engine, name: str, folder: str, *, replace: bool) -> Collection:
    """Creates the collection if it has to. Only with `replace` does it take over another folder's documents."""
    with engine.database.read() as transaction:
        if (collection := collections.find(transaction, name)) and collection.folder == folder:
            return collection
    with engine.database.write() as transaction:
        collection = collections.lock(transaction, name)
        if collection.folder not in ("", folder) and collection.document_count and not replace:
            raise SheafError(
                Reason.FOLDER_MISMATCH,
                f"the collection {quoted(collection.name)} mirrors {quoted(collection.folder, 300)}; "
                "choose another with --collection, or pass --replace to drop that folder's documents",
            )
        collection.folder = folder
        collections.save(transaction, collection)
    return collection
