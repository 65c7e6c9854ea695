"""Removes what a deletion leaves on the disk: terms in the index, and old pages of the store."""

from __future__ import annotations

import logging

from sheaf.errors import SheafError
from sheaf_indexer.index.protocol import ShelfKey, skipping_deleted
from sheaf_indexer.library import Library
from sheaf_indexer.store import erasures
from sheaf_indexer.store.erasures import Erasure

_log = logging.getLogger(__name__)
# Writers wait while a SQLite store is rewritten, for about a second at this size.
REWRITTEN_BYTES = 128 << 20


def erase(library: Library, done: set[str]) -> tuple[set[str], bool]:
    """Carries out the store's erasures that are not `done`. Returns those done now, and whether that is all."""
    with library.database.read() as transaction:
        requested = {f"{e.collection:x}-{e.shelf}-{e.time:x}": e for e in erasures.every(transaction)}
    pending = requested.keys() - done
    finished = {name for name in pending if _erase_terms(library, requested[name])}
    if pending and not library.database.scrub(rewrite_up_to=REWRITTEN_BYTES):
        finished = set()
    return finished | (done & requested.keys()), finished == pending


def _erase_terms(library: Library, erasure: Erasure) -> bool:
    shelf = ShelfKey(erasure.collection, erasure.shelf)
    try:
        with skipping_deleted():
            (library.index.expunge if erasure.collection_exists else library.index.discard)(shelf)
    except SheafError as error:
        _log.warning("erasing deleted text will be tried again: %s", error)
        return False
    return True
