"""Events with large blocks, such as pictures. They are stored apart, so that only `ReadEvent` pays for their size."""

from __future__ import annotations

from collections.abc import Iterable

from sheaf import v1
from sheaf.contract.arguments import MAX_OUTPUT_CHARS, MAX_REPLY_BYTES
from sheaf.contract.blocks import with_references
from sheaf.contract.events import event_json
from sheaf.contract.messages import without
from sheaf_indexer.store.sql.protocol import Transaction, run_in

# No page of `ReadEvent` is longer.
_ROW_BYTES = MAX_REPLY_BYTES
_OF_EVENT = "FROM large_events WHERE collection = ? AND id = ?"


def set_apart(transaction: Transaction, collection: int, id: int, event: v1.Event) -> v1.Event:
    """Returns the event for its payload. It is `truncated` if the whole is stored here."""
    # `ListEvents` could not return longer blocks anyway.
    if len(event.raw_json) <= MAX_OUTPUT_CHARS:
        return event
    whole = event_json(event).encode()
    rows = ((collection, id, at, whole[at : at + _ROW_BYTES]) for at in range(0, len(whole), _ROW_BYTES))
    transaction.run_many("INSERT INTO large_events VALUES (?, ?, ?, ?)", rows)
    light = without(event, "raw_json")
    (light.raw_json, light.provider_json), light.truncated = with_references(event), True
    return light


def piece(transaction: Transaction, collection: int, id: int, start: int) -> tuple[bytes, int]:
    """At least a page of the event's JSON from `start`, and the size of all of it."""
    first = start - start % _ROW_BYTES
    sql = f"SELECT content {_OF_EVENT} AND start >= ? ORDER BY start LIMIT 2"
    content = b"".join(content for (content,) in transaction.run(sql, collection, id, first))
    return content[start - first :], size(transaction, collection, id)


def size(transaction: Transaction, collection: int, id: int) -> int:
    sql = f"SELECT start + length(content) {_OF_EVENT} ORDER BY start DESC LIMIT 1"
    return sum(end for (end,) in transaction.run(sql, collection, id))


def delete(transaction: Transaction, collection: int, ids: Iterable[int]) -> None:
    sql = "DELETE FROM large_events WHERE collection = ? AND id IN (...)"
    list(run_in(transaction, sql, collection, among=ids))
