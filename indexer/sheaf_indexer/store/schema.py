"""The tables as they are today. Any change here needs a step in `migrations.py`.

Some stored names differ from the code's: `shelf` is an `EntryKind`, `files.head` a `DocumentMetadata`,
`contents.layout` a `PassageTable`, and a row of `digests` a `SummaryTree`.
"""

from __future__ import annotations

import secrets

from sheaf.errors import Reason, SheafError
from sheaf_indexer.store.sql.protocol import Database, Transaction

FORMAT_VERSION = 7

# Every table here has a `collection` column, and goes when its collection does.
COLLECTION_TABLES = {
    # The change log: the revision at which each entry of a namespace last changed or went.
    "changes": "shelf BIGINT, entry BIGINT, revision BIGINT, PRIMARY KEY (collection, shelf, entry)",
    "commits": "shelf BIGINT, revision BIGINT, PRIMARY KEY (collection, shelf, revision)",
    # A deleted path keeps its row for a while, so that its id still marks a place in path order.
    "files": """id BIGINT, path BYTEA, composed_path BYTEA, state BIGINT, stamp BYTEA, modify_time BIGINT,
        sha256 BYTEA, head BYTEA, warnings BYTEA, parser BIGINT DEFAULT 1, given BYTEA, signature BYTEA,
        converts BIGINT DEFAULT 0, lacks TEXT DEFAULT '', role BIGINT DEFAULT 0, PRIMARY KEY (collection, id)""",
    # `content` is the file as it was given, or the text that it was converted to. The rest is parsed from it.
    "contents": "file BIGINT, layout BYTEA, content BYTEA, PRIMARY KEY (collection, file)",
    # A converted file as it was given, in several rows.
    "originals": "file BIGINT, start BIGINT, content BYTEA, PRIMARY KEY (collection, file, start)",
    # Of files that are still being sent.
    "pieces": """path BYTEA, sha256 BYTEA, start BIGINT, time BIGINT, content BYTEA,
        PRIMARY KEY (collection, path, sha256, start)""",
    # The symbols that source code defines, and the passage in which each definition starts.
    "definitions": "file BIGINT, name BYTEA, passage BIGINT, PRIMARY KEY (collection, file, name, passage)",
    "outlines": "file BIGINT, outline BYTEA, fields BYTEA, PRIMARY KEY (collection, file)",
    "facets": "file BIGINT, facet TEXT, PRIMARY KEY (collection, file, facet)",
    "names": "file BIGINT, name BYTEA, by_alias BIGINT, PRIMARY KEY (collection, file, name, by_alias)",
    # What a document may be called in another's text: see `model/mentions.py`.
    "titles": "file BIGINT, title BYTEA, PRIMARY KEY (collection, file, title)",
    "links": """file BIGINT, number BIGINT, target BYTEA, wiki BIGINT, name BYTEA, resolved BIGINT,
        scope BYTEA DEFAULT '', PRIMARY KEY (collection, file, number)""",
    "notes": "id BIGINT, path BYTEA, version BIGINT, sources BYTEA, text BYTEA, PRIMARY KEY (collection, id)",
    "note_sources": "path BYTEA, note BIGINT, PRIMARY KEY (collection, path, note)",
    # In every table, `owner` is a user's id, or NULL.
    "sessions": "id BIGINT, name BYTEA, state BYTEA, owner BYTEA, PRIMARY KEY (collection, id)",
    # `head` is the sequence of the call that a tool's result answers, or else the event's own.
    # `cues` and `speaker` are those of `sessions.traits`.
    "events": """session BIGINT, sequence BIGINT, id BIGINT, head BIGINT, lane BIGINT, role TEXT, wake_id BYTEA,
        event_id BYTEA, fingerprint BYTEA, tokens BIGINT, size BIGINT, owner BYTEA, time BIGINT DEFAULT 0,
        cues BIGINT DEFAULT 0, speaker BIGINT DEFAULT 0, PRIMARY KEY (collection, session, sequence)""",
    # An `Event` for each event and each fact. The two share a namespace, and so their ids.
    "payloads": "id BIGINT, payload BYTEA, PRIMARY KEY (collection, id)",
    # The JSON of an event with large blocks, in several rows. Its payload has references in their place.
    "large_events": "id BIGINT, start BIGINT, content BYTEA, PRIMARY KEY (collection, id, start)",
    # Times are in microseconds. `session` and `sequence` are its source.
    "facts": """id BIGINT, owner BYTEA, name BYTEA, pinned BIGINT, expire_time BIGINT, supersede_time BIGINT,
        session BIGINT, sequence BIGINT, PRIMARY KEY (collection, id)""",
    # A user's events and facts are in no shared index. These rows make up their own.
    "user_terms": """owner BYTEA, id BIGINT, time BIGINT, analyzer TEXT, passages BIGINT, postings BYTEA,
        PRIMARY KEY (collection, owner, id)""",
    # Of forgotten events that had an id. `session` and `sequence` are 0 once the session has gone.
    "tombstones": """name BYTEA, fingerprint BYTEA, owned_fingerprint BYTEA, session BIGINT, sequence BIGINT,
        PRIMARY KEY (collection, name, owned_fingerprint)""",
    # The newest call with each id, and to each tool: see `appending.py`.
    "tool_calls": "session BIGINT, call_id BYTEA, sequence BIGINT, PRIMARY KEY (collection, session, call_id)",
    "digests": """session BIGINT, method BIGINT, covered BIGINT, digest BYTEA,
        PRIMARY KEY (collection, session, method)""",
    # A row for each namespace that has vectors: a `VectorSet` as JSON.
    "vector_sets": "shelf BIGINT, state BYTEA, PRIMARY KEY (collection, shelf)",
    # A row for each passage or message. `version` is 0 until it has its vector.
    "vectors": """shelf BIGINT, entry BIGINT, number BIGINT, hash BYTEA, script TEXT, recency BIGINT,
        version BIGINT, vector BYTEA, owner BYTEA, PRIMARY KEY (collection, shelf, entry, number)""",
    # Those of text that has just been replaced or deleted, in case it turns up again.
    "spare_vectors": "hash BYTEA, time BIGINT, vector BYTEA, PRIMARY KEY (collection, hash)",
}
_STATEMENTS = (
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value BYTEA)",
    """CREATE TABLE collections (id BIGINT PRIMARY KEY, name BYTEA UNIQUE, folder BYTEA,
        document_count BIGINT, documents_revision BIGINT, events_revision BIGINT, notes_revision BIGINT)""",
    "CREATE TABLE token_settings (digest BYTEA PRIMARY KEY, expire_time BIGINT, settings BYTEA)",
    # Its rows outlive their collection.
    "CREATE TABLE erasures (collection BIGINT, shelf BIGINT, time BIGINT, PRIMARY KEY (collection, shelf))",
    *(f"CREATE TABLE {name} (collection BIGINT, {columns})" for name, columns in COLLECTION_TABLES.items()),
    "CREATE INDEX token_settings_by_expiry ON token_settings (expire_time)",
    "CREATE INDEX changes_by_revision ON changes (collection, shelf, revision)",
    "CREATE UNIQUE INDEX files_by_path ON files (collection, path)",
    "CREATE INDEX files_by_state ON files (collection, state, path, modify_time, id)",
    "CREATE INDEX files_by_composed_path ON files (collection, composed_path)",
    "CREATE INDEX files_by_parser ON files (parser) WHERE state = 0",
    "CREATE INDEX files_with_warnings ON files (collection, state, path) WHERE length(warnings) > 0",
    "CREATE INDEX files_by_lack ON files (lacks) WHERE state = 0 AND lacks > ''",
    "CREATE INDEX files_by_role ON files (collection, role, id) WHERE state = 0 AND role > 0",
    "CREATE INDEX definitions_by_name ON definitions (collection, name, file, passage)",
    "CREATE INDEX facets_by_facet ON facets (collection, facet, file)",
    "CREATE INDEX names_by_name ON names (collection, name, file, by_alias)",
    "CREATE INDEX titles_by_title ON titles (collection, title, file)",
    "CREATE INDEX links_by_name ON links (collection, name, scope)",
    "CREATE INDEX links_by_resolved ON links (collection, resolved, file)",
    "CREATE UNIQUE INDEX notes_by_path ON notes (collection, path)",
    "CREATE UNIQUE INDEX sessions_by_name ON sessions (collection, name)",
    "CREATE UNIQUE INDEX events_by_id ON events (collection, id)",
    "CREATE UNIQUE INDEX events_by_event_id ON events (collection, session, event_id)",
    "CREATE INDEX events_by_head ON events (collection, session, head)",
    "CREATE INDEX events_by_lane ON events (collection, session, lane, sequence)",
    "CREATE INDEX events_by_wake ON events (collection, session, wake_id, sequence)",
    "CREATE INDEX vectors_by_hash ON vectors (collection, shelf, script, hash, version)",
    "CREATE INDEX vectors_by_version ON vectors (collection, shelf, version, recency, entry, number)",
    "CREATE INDEX sessions_by_owner ON sessions (collection, owner, name) WHERE owner IS NOT NULL",
    "CREATE INDEX events_by_owner ON events (collection, owner, id) WHERE owner IS NOT NULL",
    "CREATE INDEX vectors_by_owner ON vectors (collection, owner, version) WHERE owner IS NOT NULL",
    "CREATE INDEX shared_vectors ON vectors (collection, shelf, version) WHERE owner IS NULL",
    "CREATE INDEX facts_by_owner ON facts (collection, owner, supersede_time, name)",
    "CREATE INDEX tombstones_by_session ON tombstones (collection, session)",
)


def create(transaction: Transaction) -> None:
    for statement in _STATEMENTS:
        transaction.run(statement)
    values = [("format_version", b"%d" % FORMAT_VERSION), ("signing_key", secrets.token_bytes(32))]
    transaction.run_many("INSERT INTO meta VALUES (?, ?)", values)


def signing_key(database: Database) -> bytes:
    with database.read() as transaction:
        return meta_value(transaction, "signing_key")


def meta_value(transaction: Transaction, name: str) -> bytes:
    value = transaction.run("SELECT value FROM meta WHERE name = ?", name)[0][0]
    return value if isinstance(value, bytes) else str(value).encode()


def stored_format(transaction: Transaction) -> int:
    """Raises if it is newer than this Sheaf's."""
    version = int(meta_value(transaction, "format_version"))
    if version > FORMAT_VERSION:
        raise SheafError(
            Reason.STORE_UNUSABLE,
            f"the store has format version {version}, newer than the {FORMAT_VERSION} that this Sheaf "
            "knows; it was left untouched. Upgrade Sheaf",
        )
    return version
