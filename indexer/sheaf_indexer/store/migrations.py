"""Brings a store of any earlier format to today's.

All steps run in one write transaction, with the change of version. Both databases roll DDL back, so a process
that is killed leaves the old format whole. Of several that start together one migrates, and the others
wait for its lock and then find nothing to do.
"""

from __future__ import annotations

import json
import logging
import time
from collections.abc import Callable

from sheaf import v1
from sheaf_indexer.store import collections, erasures, notes, saved_requests, schema, sessions
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.sql.protocol import Database, Transaction

_log = logging.getLogger(__name__)


def prepare(database: Database) -> None:
    """Creates the tables in an empty database, migrates an old one, and refuses a newer one untouched."""
    with database.read() as transaction:
        if _format(database, transaction) == schema.FORMAT_VERSION:
            return
    with database.write() as transaction:
        found = _format(database, transaction)
        if not found:
            schema.create(transaction)
        elif found < schema.FORMAT_VERSION:
            _log.info("migrating the store", extra={"fields": {"from": found, "to": schema.FORMAT_VERSION}})
            for version in range(found, schema.FORMAT_VERSION):
                _STEPS[version](transaction)
            _finish_deletions(transaction)
            sql = "UPDATE meta SET value = ? WHERE name = 'format_version'"
            transaction.run(sql, b"%d" % schema.FORMAT_VERSION)


def _format(database: Database, transaction: Transaction) -> int:
    return schema.stored_format(transaction) if database.has_table(transaction, "meta") else 0


def _from_1(transaction: Transaction) -> None:
    for statement in (
        "ALTER TABLE files ADD COLUMN parser BIGINT DEFAULT 1",
        "CREATE INDEX files_by_parser ON files (parser) WHERE state = 0",
        "CREATE INDEX files_with_warnings ON files (collection, state, path) WHERE length(warnings) > 0",
        "ALTER TABLE links ADD COLUMN scope BYTEA DEFAULT ''",
        "DROP INDEX links_by_name",
        "CREATE INDEX links_by_name ON links (collection, name, scope)",
        "CREATE TABLE erasures (collection BIGINT, shelf BIGINT, time BIGINT, PRIMARY KEY (collection, shelf))",
        "CREATE TABLE note_sources (collection BIGINT, path BYTEA, note BIGINT,"
        " PRIMARY KEY (collection, path, note))",
    ):
        transaction.run(statement)
    # A deleted path is pruned by its age, and a token may point at any of these.
    transaction.run("UPDATE files SET modify_time = ? WHERE state = 3", time.time_ns() // 1000)
    for collection, note, sources in transaction.run("SELECT collection, id, sources FROM notes"):
        rows = [(collection, path.encode(), note) for path in json.loads(sources)]
        transaction.run_many("INSERT INTO note_sources VALUES (?, ?, ?)", rows)
    for (request_hash,) in transaction.run("SELECT digest FROM token_settings"):
        ((settings,),) = transaction.run("SELECT settings FROM token_settings WHERE digest = ?", request_hash)
        sealed = (saved_requests.row_key(request_hash), saved_requests.ciphered(request_hash, settings))
        transaction.run(
            "UPDATE token_settings SET digest = ?, settings = ? WHERE digest = ?", *sealed, request_hash
        )


def _from_2(transaction: Transaction) -> None:
    """Signatures and titles are filled in as the documents are parsed again."""
    for statement in (
        "ALTER TABLE files ADD COLUMN given BYTEA",
        "ALTER TABLE files ADD COLUMN signature BYTEA",
        "CREATE TABLE titles (collection BIGINT, file BIGINT, title BYTEA, PRIMARY KEY (collection, file, title))",
        "CREATE INDEX titles_by_title ON titles (collection, title, file)",
    ):
        transaction.run(statement)


def _from_3(transaction: Transaction) -> None:
    for statement in (
        "CREATE TABLE vector_sets (collection BIGINT, shelf BIGINT, state BYTEA, PRIMARY KEY (collection, shelf))",
        "CREATE TABLE vectors (collection BIGINT, shelf BIGINT, entry BIGINT, number BIGINT, hash BYTEA, script TEXT,"
        " recency BIGINT, version BIGINT, vector BYTEA, PRIMARY KEY (collection, shelf, entry, number))",
        "CREATE TABLE spare_vectors (collection BIGINT, hash BYTEA, time BIGINT, vector BYTEA,"
        " PRIMARY KEY (collection, hash))",
        "CREATE INDEX vectors_by_hash ON vectors (collection, shelf, script, hash, version)",
        "CREATE INDEX vectors_by_version ON vectors (collection, shelf, version, recency, entry, number)",
    ):
        transaction.run(statement)


def _from_4(transaction: Transaction) -> None:
    """Roles and definitions are filled in as the documents are parsed again."""
    for statement in (
        "ALTER TABLE files ADD COLUMN converts BIGINT DEFAULT 0",
        "ALTER TABLE files ADD COLUMN lacks TEXT DEFAULT ''",
        "ALTER TABLE files ADD COLUMN role BIGINT DEFAULT 0",
        "CREATE TABLE originals (collection BIGINT, file BIGINT, start BIGINT, content BYTEA,"
        " PRIMARY KEY (collection, file, start))",
        "CREATE TABLE pieces (collection BIGINT, path BYTEA, sha256 BYTEA, start BIGINT, time BIGINT, content BYTEA,"
        " PRIMARY KEY (collection, path, sha256, start))",
        "CREATE TABLE definitions (collection BIGINT, file BIGINT, name BYTEA, passage BIGINT,"
        " PRIMARY KEY (collection, file, name, passage))",
        "CREATE INDEX files_by_lack ON files (lacks) WHERE state = 0 AND lacks > ''",
        "CREATE INDEX files_by_role ON files (collection, role, id) WHERE state = 0 AND role > 0",
        "CREATE INDEX definitions_by_name ON definitions (collection, name, file, passage)",
    ):
        transaction.run(statement)


def _from_5(transaction: Transaction) -> None:
    for statement in (
        "ALTER TABLE sessions ADD COLUMN owner BYTEA",
        "ALTER TABLE events ADD COLUMN owner BYTEA",
        "ALTER TABLE events ADD COLUMN time BIGINT DEFAULT 0",
        "ALTER TABLE events ADD COLUMN cues BIGINT DEFAULT 0",
        "ALTER TABLE events ADD COLUMN speaker BIGINT DEFAULT 0",
        "ALTER TABLE vectors ADD COLUMN owner BYTEA",
        "CREATE TABLE facts (collection BIGINT, id BIGINT, owner BYTEA, name BYTEA, pinned BIGINT, expire_time BIGINT,"
        " supersede_time BIGINT, session BIGINT, sequence BIGINT, PRIMARY KEY (collection, id))",
        "CREATE TABLE user_terms (collection BIGINT, owner BYTEA, id BIGINT, time BIGINT, analyzer TEXT,"
        " passages BIGINT, postings BYTEA, PRIMARY KEY (collection, owner, id))",
        "CREATE TABLE tombstones (collection BIGINT, name BYTEA, fingerprint BYTEA, owned_fingerprint BYTEA,"
        " session BIGINT, sequence BIGINT, PRIMARY KEY (collection, name, owned_fingerprint))",
        "CREATE INDEX sessions_by_owner ON sessions (collection, owner, name) WHERE owner IS NOT NULL",
        "CREATE INDEX events_by_owner ON events (collection, owner, id) WHERE owner IS NOT NULL",
        "CREATE INDEX vectors_by_owner ON vectors (collection, owner, version) WHERE owner IS NOT NULL",
        "CREATE INDEX shared_vectors ON vectors (collection, shelf, version) WHERE owner IS NULL",
        "CREATE INDEX facts_by_owner ON facts (collection, owner, supersede_time, name)",
        "CREATE INDEX tombstones_by_session ON tombstones (collection, session)",
    ):
        transaction.run(statement)
    page = (
        "SELECT collection, id, payload FROM payloads WHERE (collection, id) > (?, ?) ORDER BY 1, 2 LIMIT 200"
    )
    reached = (-1, 0)
    while rows := transaction.run(page, *reached):
        events = [(v1.Event.FromString(payload), key) for *key, payload in rows]
        transaction.run_many(
            "UPDATE events SET time = ?, cues = ?, speaker = ? WHERE collection = ? AND id = ?",
            [(*sessions.traits(event), *key) for event, key in events],
        )
        reached = rows[-1][:2]


def _from_6(transaction: Transaction) -> None:
    """Earlier events are at most 1 MiB, and stay whole in their payloads."""
    transaction.run(
        "CREATE TABLE large_events (collection BIGINT, id BIGINT, start BIGINT, content BYTEA,"
        " PRIMARY KEY (collection, id, start))"
    )


# Each takes a store from that format to the next. Once on main, a step never changes.
_STEPS: dict[int, Callable[[Transaction], None]] = {
    1: _from_1,
    2: _from_2,
    3: _from_3,
    4: _from_4,
    5: _from_5,
    6: _from_6,
}


def _finish_deletions(transaction: Transaction) -> None:
    """Erases what an earlier release left of deleted text. It uses today's tables, so it follows the last step."""
    for collection in collections.after(transaction):
        rows = transaction.run("SELECT DISTINCT path FROM note_sources WHERE collection = ?", collection.id)
        notes.update_for_sources(transaction, collection, [path.decode() for (path,) in rows])
        erasures.request(transaction, collection.id, EntryKind)
