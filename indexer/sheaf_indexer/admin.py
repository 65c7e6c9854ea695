"""Backup, restore and reindex. They work on the store itself, whether or not it is being served."""

from __future__ import annotations

import math
from pathlib import Path

from sheaf import v1
from sheaf_indexer.browse.collections import collection_message
from sheaf_indexer.engine import Engine, namespaces_of
from sheaf_indexer.ingest.erasure import REWRITTEN_BYTES, erase_now
from sheaf_indexer.ingest.writer import Writer
from sheaf_indexer.maintenance.reparse import reparse_some
from sheaf_indexer.store import backup, collections
from sheaf_indexer.store.collections import Collection


def back_up(engine: Engine, file: Path, only: str) -> list[v1.Collection]:
    """In each of these, `only` names one collection, or is empty for all."""
    return list(map(collection_message, backup.back_up(engine.database, file, only)))


def restore(writer: Writer, file: Path, only: str, *, overwrite: bool) -> list[v1.Collection]:
    engine = writer.engine
    restored, replaced = backup.restore(engine.database, file, only, overwrite=overwrite)
    erase_now(engine, [namespace for id in replaced for namespace in namespaces_of(id)], REWRITTEN_BYTES)
    _reparse_all(writer)
    engine.rebuild(restored)
    return list(map(collection_message, restored))


def reindex(writer: Writer, only: str) -> list[v1.Collection]:
    engine = writer.engine

    def chosen() -> list[Collection]:
        with engine.database.read() as transaction:
            return collections.one_or_all(transaction, only)

    _reparse_all(writer)
    if only:
        engine.rebuild(chosen())
    else:
        engine.rebuild_all()
        engine.database.scrub(rewrite_up_to=math.inf)
    return list(map(collection_message, chosen()))


def _reparse_all(writer: Writer) -> None:
    while reparse_some(writer):
        pass
