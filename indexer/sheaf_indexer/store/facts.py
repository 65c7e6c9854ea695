"""Users' facts. A fact's text is stored as an event that its key says, so it is indexed and embedded as one."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from sheaf import v1
from sheaf.internal.v1 import ScanFactsRequest
from sheaf_indexer.store import change_log, sessions
from sheaf_indexer.store.collections import Collection, EntryKind
from sheaf_indexer.store.sessions import Session
from sheaf_indexer.store.sql.protocol import Transaction, run_in

_OF_OWNER = "facts WHERE collection = ? AND owner = ?"
_CURRENT = "supersede_time = 0 AND (expire_time IS NULL OR expire_time > ?)"


def _now() -> int:
    return time.time_ns() // 1000


def add(
    transaction: Transaction, collection: Collection, owner: bytes, fact: v1.Fact, source: Session | None
) -> tuple[int, v1.Event]:
    """Supersedes the fact that has its key. Returns its id, and the event that holds its text."""
    id, now, key = collection.next_revision(EntryKind.EVENTS), _now(), fact.key.encode()
    sql = "UPDATE facts SET supersede_time = ? WHERE collection = ? AND owner = ? AND supersede_time = 0 AND name = ?"
    transaction.run(sql, now, collection.id, owner, key)
    event = v1.Event(name=fact.key, content=fact.text)
    event.create_time.FromMicroseconds(now)
    expiry = fact.expire_time.ToMicroseconds() if fact.HasField("expire_time") else None
    transaction.run(
        "INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, 0, ?, ?)",
        *(
            collection.id,
            id,
            owner,
            key,
            int(fact.pinned),
            expiry,
            source.id if source else 0,
            fact.source_sequence,
        ),
    )
    transaction.run("INSERT INTO payloads VALUES (?, ?, ?)", collection.id, id, event.SerializeToString())
    change_log.commit(transaction, collection, EntryKind.EVENTS, [id])
    return id, event


def by_ids(transaction: Transaction, collection: int, ids: Sequence[int]) -> dict[int, v1.Fact]:
    """In the order of `ids`."""
    sql = "SELECT id, pinned, expire_time, supersede_time, session, sequence FROM facts"
    sql += " WHERE collection = ? AND id IN (...)"
    rows = {row[0]: row[1:] for row in run_in(transaction, sql, collection, among=ids)}
    texts = sessions.events(transaction, collection, rows)
    names = sessions.names(transaction, collection, {row[3] for row in rows.values()} - {0})
    found = {}
    for id in filter(rows.__contains__, ids):
        (pinned, expiry, superseded, session, sequence), text = rows[id], texts[id]
        fact = found[id] = v1.Fact(
            key=text.name,
            text=text.content,
            pinned=bool(pinned),
            source_session_id=names.get(session, ""),
            source_sequence=sequence,
            create_time=text.create_time,
        )
        if expiry is not None:
            fact.expire_time.FromMicroseconds(expiry)
        if superseded:
            fact.supersede_time.FromMicroseconds(superseded)
    return found


def current(transaction: Transaction, collection: int, owner: bytes) -> dict[int, bool]:
    """By id, whether it is pinned."""
    rows = transaction.run(f"SELECT id, pinned FROM {_OF_OWNER} AND {_CURRENT}", collection, owner, _now())
    return {id: bool(pinned) for id, pinned in rows}


def holding_key(transaction: Transaction, collection: int, owner: bytes, key: str) -> list[int]:
    """The id of the fact that a new one would supersede, if there is one."""
    sql = f"SELECT id FROM {_OF_OWNER} AND supersede_time = 0 AND name = ?"
    return [id for (id,) in transaction.run(sql, collection, owner, key.encode())]


def scan(transaction: Transaction, collection: int, request: ScanFactsRequest) -> tuple[list[int], int]:
    """The ids of the next facts that a request selects, and how many it selects in all."""
    selected, values = _OF_OWNER, [collection, request.user_id.encode()]
    if not request.include_history:
        selected, values = f"{selected} AND {_CURRENT}", [*values, _now()]
    key = request.after_key.encode()
    # Without history, a fact that has superseded the last one shown is not shown too, since it is newer.
    sql = f"SELECT id FROM {selected} AND (name > ? OR (name = ? AND id < ?)) ORDER BY name, id DESC LIMIT ?"
    rows = transaction.run(sql, *values, key, key, request.after_id, request.limit)
    return [id for (id,) in rows], transaction.run(f"SELECT COUNT(*) FROM {selected}", *values)[0][0]


def delete(transaction: Transaction, collection: int, owner: bytes, key: str | None = None) -> list[int]:
    """Those with the key, or all. Like `delete_citing`, it deletes only their rows here, and returns their ids."""
    sql, values = ("", ()) if key is None else ("AND name = ?", (key.encode(),))
    return [
        id
        for (id,) in transaction.run(
            f"DELETE FROM {_OF_OWNER} {sql} RETURNING id", collection, owner, *values
        )
    ]


def delete_citing(
    transaction: Transaction, session: Session, sequences: Iterable[int] | None = None
) -> list[int]:
    sql, values = f"DELETE FROM {_OF_OWNER} AND session = ?", (session.collection, session.owner, session.id)
    if not session.owner:
        return []
    if sequences is None:
        return [id for (id,) in transaction.run(f"{sql} RETURNING id", *values)]
    return [
        id
        for (id,) in run_in(
            transaction, f"{sql} AND sequence IN (...) RETURNING id", *values, among=sequences
        )
    ]
