"""The vector index as a table of pgvector's, which all indexers share. Its rows go with those that they copy."""

from __future__ import annotations

import numpy as np

from sheaf_indexer.index.vector.protocol import Among, Nearest, Vectors
from sheaf_indexer.store.collections import Collection
from sheaf_indexer.store.sql.protocol import Database, Transaction
from sheaf_indexer.store.vector_sets import VectorSet
from sheaf_indexer.store.vectors import SHARED

# About 10 ms.
EXACT_ROWS = 10_000
_MOST_DIMENSIONS = 4000
# For iterative scans, without which a filter would apply after the cut.
_LEAST_VERSION = (0, 8)
_ROWS_AT_ONCE = 2000
_OF_SET = "WHERE collection = ? AND shelf = ?"
_EXTENSION = "SELECT extnamespace::regnamespace::text, extversion FROM pg_extension WHERE extname = 'vector'"
_MAY_CREATE = (
    "SELECT 1 FROM pg_available_extensions WHERE name = 'vector' AND current_setting('is_superuser')::boolean"
)


def open_pgvector(database: Database, dimensions: int) -> PgvectorIndex | None:
    """None if the database has no pgvector that will do."""
    table = f"vector_index_{dimensions:d}"
    with database.read() as transaction:
        found = transaction.run(_EXTENSION)
        if dimensions > _MOST_DIMENSIONS or not (found or transaction.run(_MAY_CREATE)):
            return None
        if found and database.has_table(transaction, table):
            return PgvectorIndex(found[0][0], table)
    with database.write() as transaction:
        exists = database.has_table(transaction, table)
        transaction.run("CREATE EXTENSION IF NOT EXISTS vector")
        ((schema, version),) = transaction.run(_EXTENSION)
        if tuple(map(int, version.split(".")[:2])) < _LEAST_VERSION:
            return None
        if not exists:
            key = "(collection, shelf, entry, number)"
            transaction.run(
                f"CREATE TABLE {table} (collection BIGINT, shelf BIGINT, entry BIGINT, number BIGINT, version BIGINT,"
                f" vector {schema}.halfvec({dimensions:d}), PRIMARY KEY {key},"
                f" FOREIGN KEY {key} REFERENCES vectors ON DELETE CASCADE)"
            )
            transaction.run(f"CREATE INDEX ON {table} (collection, shelf, version)")
            transaction.run(f"CREATE INDEX ON {table} USING hnsw (vector {schema}.halfvec_cosine_ops)")
    return PgvectorIndex(schema, table)


class PgvectorIndex:
    def __init__(self, schema: str, table: str) -> None:
        self._table, self._value = table, f"?::text::{schema}.halfvec"
        self._distance = f"vector OPERATOR({schema}.<=>) {self._value}"

    def nearest(
        self,
        transaction: Transaction,
        collection: Collection,
        vector_set: VectorSet,
        query: Vectors,
        limit: int,
        among: Among | None = None,
    ) -> Nearest:
        selected, count = f"FROM {self._table} {_OF_SET}", vector_set.done
        values: list[object] = [*vector_set.scope]
        if among:
            selected += f" AND entry {'<> ALL' if among.inverted else '= ANY'}(?::bigint[])"
            values.append(among.entries.tolist())
            sql = f"SELECT COUNT(*) FROM (SELECT 1 {selected} LIMIT ?) AS counted"
            ((count,),) = transaction.run(sql, *values, EXACT_ROWS + 1)
        sql, rows = f"SELECT entry, number, {self._distance} AS distance {selected} ORDER BY", []
        values = [_as_text(query), *values, limit]
        if count > EXACT_ROWS:
            transaction.run(
                "SELECT set_config('hnsw.iterative_scan', 'relaxed_order', true),"
                " set_config('hnsw.ef_search', ?, true)",
                str(2 * limit),
            )
            rows = transaction.run(f"{sql} distance LIMIT ?", *values)
        # A scan of the graph gives up when other collections' rows crowd it. This order cannot use the graph.
        if len(rows) < limit:
            rows = transaction.run(
                f"SELECT * FROM ({sql} 1 OFFSET 0) AS each ORDER BY 3, 1, 2 LIMIT ?", *values
            )
        rows.sort(key=lambda row: (row[2], *row[:2]))
        entries, numbers = (np.array([row[column] for row in rows], np.int64) for column in (0, 1))
        return Nearest(entries, numbers, np.array([1 - row[2] for row in rows], np.float32))

    def extend(self, transaction: Transaction, vector_set: VectorSet) -> bool:
        """Copies whole versions, the oldest first, so that the highest in the table says how far it has come."""
        scope, newer = vector_set.scope, f"FROM vectors {_OF_SET} AND version > ? AND {SHARED}"
        ((reached,),) = transaction.run(
            f"SELECT COALESCE(MAX(version), 0) FROM {self._table} {_OF_SET}", *scope
        )
        versions = transaction.run(
            f"SELECT version {newer} ORDER BY version LIMIT ?", *scope, reached, _ROWS_AT_ONCE
        )
        if not versions:
            return False
        sql = f"SELECT entry, number, version, vector {newer} AND version <= ?"
        rows = transaction.run(sql, *scope, reached, versions[-1][0])
        transaction.run_many(
            f"INSERT INTO {self._table} VALUES (?, ?, ?, ?, ?, {self._value})",
            [(*scope, *row[:3], _as_text(np.frombuffer(row[3], np.int8))) for row in rows],
        )
        vector_set.next_version()  # what a search finds has changed
        return len(versions) == _ROWS_AT_ONCE


def _as_text(vector: Vectors) -> str:
    return str(vector.tolist())
