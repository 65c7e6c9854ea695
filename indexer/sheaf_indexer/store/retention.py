"""Deletes the history that nothing needs any longer, so that a store's size follows what it holds."""

from __future__ import annotations

import time

from sheaf_indexer.store import change_log, collections, erasures, files, originals, saved_requests
from sheaf_indexer.store.sql.protocol import Database

# An indexer that is stopped for longer does not learn that a collection was deleted.
_ERASURE_SECONDS = 90 * 86_400
_UPLOAD_SECONDS = 3600


def prune(database: Database) -> None:
    """Looks in a read, so that a store with nothing to prune is not written to."""
    now = int(time.time())
    # A token is good for a week, and may point at a deleted path.
    deleted_before = (now - saved_requests.KEPT_SECONDS) * 10**6
    with database.read() as transaction:
        horizons = {log: change_log.horizon(transaction, *log) for log in change_log.long_logs(transaction)}
        stored = collections.after(transaction)
        with_paths = {c.id for c in stored if files.any_gone(transaction, c.id, deleted_before)}
        forgotten = [
            erasure
            for erasure in erasures.every(transaction)
            if not erasure.collection_exists and erasure.time < (now - _ERASURE_SECONDS) * 10**6
        ]
        expired = saved_requests.any_expired(transaction, now)
        abandoned = originals.any_abandoned(transaction, now - _UPLOAD_SECONDS)
    for collection in stored:
        logs = {
            kind: horizon
            for kind in collections.EntryKind
            if (horizon := horizons.get((collection.id, kind)))
        }
        if logs or collection.id in with_paths:
            with database.write() as transaction:
                collections.lock(transaction, collection.name, create=False)
                for kind, horizon in logs.items():
                    change_log.prune(transaction, collection.id, kind, horizon)
                files.delete_gone(transaction, collection.id, deleted_before)
    if forgotten or expired or abandoned:
        with database.write() as transaction:
            erasures.forget(transaction, forgotten)
            saved_requests.delete_expired(transaction, now)
            originals.delete_abandoned(transaction, now - _UPLOAD_SECONDS)
