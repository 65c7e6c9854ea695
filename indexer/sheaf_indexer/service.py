"""Puts the indexer together."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from sheaf.cache import Cache
from sheaf.errors import Reason, SheafError
from sheaf_indexer import servicers
from sheaf_indexer.browsing.servicer import BrowsingServicer
from sheaf_indexer.feeds import open_feed
from sheaf_indexer.index.whoosh_index import WhooshIndex
from sheaf_indexer.library import Library
from sheaf_indexer.log.servicer import LogServicer
from sheaf_indexer.store import schema
from sheaf_indexer.store.sqlite import SqliteDatabase

STORE_FILE = "store.sqlite3"


def open_library(data_dir: Path, cache: Cache) -> Library:
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = SqliteDatabase(data_dir / STORE_FILE)
        schema.prepare(database)
        return Library(database, WhooshIndex(data_dir / "index", partial(open_feed, database)), cache)
    except OSError as error:
        problem = (
            f"cannot use the data directory {data_dir} ({error.strerror}); choose another with --data-dir"
        )
        raise SheafError(Reason.STORE_UNUSABLE, problem) from error


def indexer_servicers(library: Library) -> dict[str, object]:
    return {
        "sheaf.v1.IndexerService": servicers.IndexerServicer(library),
        "sheaf.internal.v1.BrowsingService": BrowsingServicer(library),
        "sheaf.internal.v1.EvidenceService": servicers.EvidenceServicer(library),
        "sheaf.internal.v1.LogService": LogServicer(library),
        "sheaf.internal.v1.MirrorService": servicers.MirrorServicer(library),
        "sheaf.internal.v1.NoteService": servicers.NoteServicer(library),
    }
