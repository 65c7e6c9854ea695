"""Removes what a deletion leaves on the disk: terms in the index, and old pages of the store."""

from __future__ import annotations

import logging

from sheaf.errors import SheafError
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.protocol import Namespace, skipping_deleted
from sheaf_indexer.store import erasures
from sheaf_indexer.store.erasures import Erasure

_log = logging.getLogger(__name__)
# Writers wait while a SQLite store is rewritten, for about a second at this size.
REWRITTEN_BYTES = 128 << 20


def erase(engine: Engine, done: set[str]) -> tuple[set[str], bool]:
    """Carries out the store's erasures that are not `done`. Returns those done now, and whether that is all."""
    with engine.database.read() as transaction:
        requested = {f"{e.collection:x}-{e.kind}-{e.time:x}": e for e in erasures.every(transaction)}
    pending = requested.keys() - done
    finished = {name for name in pending if _erase_terms(engine, requested[name])}
    if pending and not engine.database.scrub(rewrite_up_to=REWRITTEN_BYTES):
        finished = set()
    return finished | (done & requested.keys()), finished == pending


def _erase_terms(engine: Engine, erasure: Erasure) -> bool:
    namespace = Namespace(erasure.collection, erasure.kind)
    try:
        with skipping_deleted():
            (engine.index.expunge if erasure.collection_exists else engine.index.discard)(namespace)
    except SheafError as error:
        _log.warning("erasing deleted text will be tried again: %s", error)
        return False
    return True
