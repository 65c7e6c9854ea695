"""The embedding model that the store remembers. Every indexer on the store follows it."""

from __future__ import annotations

import json
from functools import lru_cache
from typing import NamedTuple

from sheaf.text.strings import to_json
from sheaf_indexer.store.sql.protocol import Transaction

_NAME = "embedding_model"


class StoredModel(NamedTuple):
    # Empty if none was ever chosen.
    name: str = ""
    url: str = ""
    # Until the model has answered once, the rest is still that of the one before it.
    verified: bool = False
    # Names the model's vectors. Two settings that lead to the same model have the same key.
    key: str = ""
    fingerprint: str = ""
    # The mean of the model's vectors for a few fixed sentences, in hex.
    probe: str = ""


def get(transaction: Transaction) -> StoredModel:
    rows = transaction.run("SELECT value FROM meta WHERE name = ?", _NAME)
    return _parsed(bytes(rows[0][0])) if rows else StoredModel()


def lock(transaction: Transaction) -> StoredModel:
    transaction.run(
        "INSERT INTO meta VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = meta.value", _NAME, b"[]"
    )
    return get(transaction)


def put(transaction: Transaction, model: StoredModel) -> None:
    transaction.run("UPDATE meta SET value = ? WHERE name = ?", to_json(model).encode(), _NAME)


@lru_cache(maxsize=4)
def _parsed(data: bytes) -> StoredModel:
    return StoredModel(*json.loads(data))
