"""What is kept of a document beside its row: its text, and all that is parsed from it."""

from __future__ import annotations

import json
from collections.abc import Iterable

from sheaf.text.strings import to_json
from sheaf_indexer.model.document import Body, Outline, Parsed, body_of
from sheaf_indexer.model.filter import document_facets
from sheaf_indexer.model.mentions import titles_of
from sheaf_indexer.model.passage_table import HEADER_BYTES, PassageTable
from sheaf_indexer.store import vectors
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.files import File, State
from sheaf_indexer.store.sql.protocol import Transaction, run_in


def bodies(transaction: Transaction, collection: int, wanted: Iterable[File]) -> dict[int, Body]:
    encodings = {file.id: file.metadata.encoding for file in wanted}
    sql = "SELECT file, layout, content FROM contents WHERE collection = ? AND file IN (...)"
    rows = run_in(transaction, sql, collection, among=encodings)
    return {
        id: body_of(data, encodings[id], PassageTable.from_bytes(passage_table))
        for id, passage_table, data in rows
    }


def passage_count(transaction: Transaction, collection: int, ids: Iterable[int]) -> int:
    sql = f"SELECT substr(layout, 1, {HEADER_BYTES}) FROM contents WHERE collection = ? AND file IN (...)"
    return sum(
        PassageTable.length_of(header) for (header,) in run_in(transaction, sql, collection, among=ids)
    )


def stored_parse(transaction: Transaction, collection: int, id: int) -> tuple[bytes, tuple[bytes, ...]]:
    """A document's stored content, and what `parse_as_stored` gave for it."""
    ((content, *parse),) = transaction.run(
        "SELECT content, layout, outline, fields FROM contents JOIN outlines USING (collection, file)"
        " WHERE collection = ? AND file = ?",
        *(collection, id),
    )
    return content, tuple(parse)


def parse_as_stored(parsed: Parsed) -> tuple[bytes, ...]:
    return parsed.passage_table.to_bytes(), parsed.outline.to_bytes(), to_json(parsed.fields).encode()


def titled(transaction: Transaction, collection: int, titles: Iterable[str]) -> dict[str, int]:
    """The document that has each of the titles. One that several have names none of them."""
    sql = (
        "SELECT title, MIN(file) FROM titles WHERE collection = ? AND title IN (...)"
        " GROUP BY title HAVING COUNT(*) = 1"
    )
    rows = run_in(transaction, sql, collection, among=[title.encode() for title in titles])
    return {title.decode(): id for title, id in rows}


def outline(transaction: Transaction, collection: int, id: int) -> Outline:
    rows = transaction.run("SELECT outline FROM outlines WHERE collection = ? AND file = ?", collection, id)
    return Outline.from_bytes(rows[0][0])


def fields(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, dict[str, list[str]]]:
    sql = "SELECT file, fields FROM outlines WHERE collection = ? AND file IN (...)"
    return {id: json.loads(data) for id, data in run_in(transaction, sql, collection, among=ids)}


def defining(transaction: Transaction, collection: int, name: str, limit: int) -> list[tuple[int, int]]:
    """The document and the passage of each definition of a symbol."""
    sql = "SELECT file, passage FROM definitions WHERE collection = ? AND name = ? ORDER BY file, passage LIMIT ?"
    return transaction.run(sql, collection, name.encode(), limit)


def has_definitions(transaction: Transaction, collection: int) -> bool:
    return bool(transaction.run("SELECT 1 FROM definitions WHERE collection = ? LIMIT 1", collection))


def replace(
    transaction: Transaction, collection: int, changed: list[tuple[File, bytes, Parsed | None]]
) -> None:
    """Replaces all that is kept of each file beside its row. One that is no document has no parse."""
    vectors.remove(transaction, collection, EntryKind.DOCUMENTS, [file.id for file, _, _ in changed])
    for table in ("contents", "outlines", "facets", "titles", "definitions"):
        sql = f"DELETE FROM {table} WHERE collection = ? AND file = ?"
        transaction.run_many(sql, [(collection, file.id) for file, _, _ in changed])
    contents, outline_rows, facets, titles, definitions = [], [], [], [], []
    for file, data, parsed in changed:
        key = (collection, file.id)
        if parsed:
            passage_table, *outlined = parse_as_stored(parsed)
            contents.append((*key, passage_table, data))
            outline_rows.append((*key, *outlined))
            titles += [(*key, title.encode()) for title in titles_of(file.path, parsed.metadata)]
            definitions += [(*key, name.encode(), passage) for name, passage in parsed.definitions]
        if file.state != State.GONE:
            tags, values = (parsed.metadata.tags, parsed.fields) if parsed else ([], {})
            facets += [(*key, facet) for facet in document_facets(file.path, tags, values)]
    transaction.run_many("INSERT INTO contents VALUES (?, ?, ?, ?)", contents)
    transaction.run_many("INSERT INTO outlines VALUES (?, ?, ?, ?)", outline_rows)
    transaction.run_many("INSERT INTO facets VALUES (?, ?, ?)", facets)
    transaction.run_many("INSERT INTO titles VALUES (?, ?, ?)", titles)
    transaction.run_many("INSERT INTO definitions VALUES (?, ?, ?, ?)", definitions)
