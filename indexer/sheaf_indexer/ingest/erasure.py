"""Removes what a deletion leaves on the disk: terms in the index, and old pages of the store.

A deletion records an erasure in its own transaction. Whoever deleted may carry it out at once, and maintenance
carries it out in any case, so a failure or a crash only delays it.
"""

from __future__ import annotations

import logging
from collections.abc import Collection
from contextlib import suppress

from sheaf.errors import SheafError
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.protocol import Namespace, skipping_deleted
from sheaf_indexer.store import erasures
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.erasures import Erasure

_log = logging.getLogger(__name__)

# Writers wait while a SQLite store is rewritten, for about a second at this size.
REWRITTEN_BYTES = 128 << 20


def erase(engine: Engine, pending: Collection[Erasure], rewrite_up_to: float) -> list[Erasure]:
    """Returns those that are finished. A SQLite store of up to `rewrite_up_to` bytes is rewritten whole."""
    finished = [erasure for erasure in pending if _erase_terms(engine, erasure)]
    return finished if pending and engine.database.scrub(rewrite_up_to=rewrite_up_to) else []


def erase_now(engine: Engine, namespaces: Collection[Namespace], rewrite_up_to: float = 0) -> None:
    """Does what it can of these namespaces' erasures, and leaves the rest to maintenance."""
    with suppress(SheafError):
        with engine.database.read() as transaction:
            pending = [e for e in erasures.every(transaction) if (e.collection, e.kind) in namespaces]
        erase(engine, pending, rewrite_up_to)


def _erase_terms(engine: Engine, erasure: Erasure) -> bool:
    namespace = Namespace(erasure.collection, erasure.kind)
    if erasure.kind == EntryKind.EVENTS:
        engine.histories.drop(erasure.collection)
    try:
        with skipping_deleted():
            (engine.index.expunge if erasure.collection_exists else engine.discard)(namespace)
    except SheafError as error:
        _log.warning("erasing deleted text will be tried again: %s", error)
        return False
    return True
