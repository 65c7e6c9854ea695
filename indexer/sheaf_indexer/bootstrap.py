"""Puts the indexer together."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import Path

from sheaf.cache.protocol import Cache
from sheaf.errors import Reason, SheafError, missing_extra
from sheaf_indexer.embedding.models import Models
from sheaf_indexer.engine import Engine
from sheaf_indexer.index.change_feed import open_feed
from sheaf_indexer.index.local.index import LocalIndex
from sheaf_indexer.index.opensearch import OpenSearchSettings
from sheaf_indexer.index.protocol import Index
from sheaf_indexer.ingest.writer import Writer
from sheaf_indexer.rpc.browse_service import BrowsingServicer
from sheaf_indexer.rpc.evidence_service import EvidenceServicer
from sheaf_indexer.rpc.indexer_service import IndexerServicer
from sheaf_indexer.rpc.log_service import LogServicer
from sheaf_indexer.rpc.mirror_service import MirrorServicer
from sheaf_indexer.rpc.note_service import NoteServicer
from sheaf_indexer.rpc.user_service import UserStoreServicer
from sheaf_indexer.store import migrations, schema
from sheaf_indexer.store.sql.protocol import Database
from sheaf_indexer.store.sql.sqlite import SqliteDatabase

STORE_FILE = "store.sqlite3"


def open_engine(
    data_dir: Path,
    cache: Cache,
    database_url: str = "",
    opensearch: OpenSearchSettings | None = None,
) -> Engine:
    # A missing extra is reported before anything is created or dialled.
    for wanted, module, option, extra in (
        (database_url, "psycopg", "--database-url", "postgres"),
        (opensearch, "opensearchpy", "--opensearch-url", "opensearch"),
    ):
        try:
            if wanted:
                import_module(module)
        except ImportError:
            raise missing_extra(option, extra) from None
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = _open_database(data_dir, database_url)
        try:
            migrations.prepare(database)
            return Engine(database, _open_index(data_dir, database, opensearch), cache)
        except BaseException:
            database.close()
            raise
    except OSError as error:
        problem = f"cannot use the data directory {data_dir} ({error.strerror})"
        raise SheafError(Reason.STORE_UNUSABLE, f"{problem}; choose another with --data-dir") from error


def _open_database(data_dir: Path, url: str) -> Database:
    if not url:
        return SqliteDatabase(data_dir / STORE_FILE)
    from sheaf_indexer.store.sql.postgres import PostgresDatabase

    return PostgresDatabase(url)


def _open_index(data_dir: Path, database: Database, opensearch: OpenSearchSettings | None) -> Index:
    if opensearch is None:
        return LocalIndex(data_dir / "index", partial(open_feed, database))
    from sheaf_indexer.index.opensearch.index import OpenSearchIndex

    store = hashlib.sha256(b"store " + schema.signing_key(database)).hexdigest()[:12]
    return OpenSearchIndex(opensearch, store, partial(open_feed, database))


def indexer_servicers(writer: Writer, models: Models, signing_keys: Sequence[str] = ()) -> dict[str, object]:
    engine = writer.engine
    return {
        "sheaf.v1.IndexerService": IndexerServicer(writer, models, signing_keys),
        "sheaf.internal.v1.BrowsingService": BrowsingServicer(engine, models),
        "sheaf.internal.v1.EvidenceService": EvidenceServicer(engine, models),
        "sheaf.internal.v1.LogService": LogServicer(engine, models),
        "sheaf.internal.v1.MirrorService": MirrorServicer(engine, writer),
        "sheaf.internal.v1.NoteService": NoteServicer(engine.database),
        "sheaf.internal.v1.UserStoreService": UserStoreServicer(engine),
    }
