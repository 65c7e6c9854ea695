"""Request settings that are too long for a token."""

from __future__ import annotations

import time

from sheaf.errors import Reason, SheafError
from sheaf_indexer.store.database import Database

_DAY = 86_400
_KEPT_SECONDS = 7 * _DAY


def put(database: Database, digest: bytes, settings: bytes) -> None:
    now = int(time.time())
    with database.read() as transaction:
        kept = transaction.run("SELECT expire_time FROM token_settings WHERE digest = ?", digest)
    # A day's slack spares a write for every batch.
    if not kept or kept[0][0] < now + _KEPT_SECONDS:
        with database.write() as transaction:
            transaction.run("DELETE FROM token_settings WHERE expire_time < ?", now)
            transaction.run(
                "INSERT INTO token_settings VALUES (?, ?, ?)"
                " ON CONFLICT (digest) DO UPDATE SET expire_time = excluded.expire_time",
                *(digest, now + _KEPT_SECONDS + _DAY, settings),
            )


def get(database: Database, digest: bytes) -> bytes:
    with database.read() as transaction:
        rows = transaction.run(
            "SELECT settings FROM token_settings WHERE digest = ? AND expire_time >= ?",
            digest,
            int(time.time()),
        )
    if not rows:
        raise SheafError(Reason.TOKEN_STALE, "the token has expired; start again without it")
    return bytes(rows[0][0])
