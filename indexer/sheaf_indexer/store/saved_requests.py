"""Requests that are too long for a token.

A request may quote a document or an event, and must outlive its deletion for the walk to go on. So it is stored
encrypted, under the hash that only its token carries.
"""

from __future__ import annotations

import hashlib
import time

from sheaf.errors import Reason, SheafError
from sheaf_indexer.store.sql.protocol import Database, Transaction

_DAY = 86_400
KEPT_SECONDS = 7 * _DAY


def row_key(request_hash: bytes) -> bytes:
    return hashlib.sha256(b"row " + request_hash).digest()[:16]


def ciphered(request_hash: bytes, data: bytes) -> bytes:
    """Encrypts or decrypts. A hash belongs to one request alone, so no key stream is used twice."""
    stream = hashlib.shake_256(b"key " + request_hash).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))


def put(database: Database, request_hash: bytes, settings: bytes) -> None:
    now = int(time.time())
    with database.read() as transaction:
        kept = transaction.run(
            "SELECT expire_time FROM token_settings WHERE digest = ?", row_key(request_hash)
        )
    # A day's slack spares a write for every batch.
    if not kept or kept[0][0] < now + KEPT_SECONDS:
        with database.write() as transaction:
            transaction.run(
                "INSERT INTO token_settings VALUES (?, ?, ?)"
                " ON CONFLICT (digest) DO UPDATE SET expire_time = excluded.expire_time",
                *(row_key(request_hash), now + KEPT_SECONDS + _DAY, ciphered(request_hash, settings)),
            )


def get(database: Database, request_hash: bytes) -> bytes:
    with database.read() as transaction:
        rows = transaction.run(
            "SELECT settings FROM token_settings WHERE digest = ? AND expire_time >= ?",
            *(row_key(request_hash), int(time.time())),
        )
    if not rows:
        raise SheafError(Reason.TOKEN_STALE, "the token has expired; start again without it")
    return ciphered(request_hash, rows[0][0])


def any_expired(transaction: Transaction, now: int) -> bool:
    return bool(transaction.run("SELECT 1 FROM token_settings WHERE expire_time < ? LIMIT 1", now))


def delete_expired(transaction: Transaction, now: int) -> None:
    transaction.run("DELETE FROM token_settings WHERE expire_time < ?", now)
