"""The files of a collection: its documents, and the files that were skipped or have gone."""

from __future__ import annotations

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice
from unicodedata import normalize

from sheaf.errors import Reason, SheafError, quoted
from sheaf.text.strings import to_json
from sheaf_indexer.model.document import PARSER_VERSION, DocumentMetadata
from sheaf_indexer.model.filter import FacetFilter, path_test
from sheaf_indexer.model.source_files import Role
from sheaf_indexer.store.sql.protocol import Row, Transaction, run_in


class State(IntEnum):
    DOCUMENT = 0
    SKIPPED = 1
    MEMORY_NOTE = 2
    GONE = 3


@dataclass(slots=True)
class File:
    id: int
    path: str
    state: int = State.GONE
    stamp: str = ""
    modify_time: int = 0
    sha256: bytes = b""
    stored_metadata: bytes = b""
    stored_warnings: bytes = b""
    # The version of the parser that last read it.
    parser: int = PARSER_VERSION
    # The `metadata` of its write as JSON, or empty.
    given: bytes = b""
    signature: bytes = b""
    # Whether its write asked for text formats to be converted.
    convert: bool = False
    # The extra that would have read it better, had it been installed.
    lacks: str = ""
    role: int = Role.SOURCE

    @property
    def version(self) -> tuple[bytes, int, bool, str]:
        """Changes whenever its text or its passages may."""
        return self.sha256, self.parser, self.convert, self.lacks

    @property
    def metadata(self) -> DocumentMetadata:
        return DocumentMetadata.from_bytes(self.stored_metadata)

    @property
    def warnings(self) -> list[tuple[str, str]]:
        return [(code, message) for code, message in json.loads(self.stored_warnings or b"[]")]

    @warnings.setter
    def warnings(self, warnings: list[tuple[str, str]]) -> None:
        self.stored_warnings = to_json(warnings).encode() if warnings else b""


_COLUMNS = (
    "id, path, state, stamp, modify_time, sha256, head, warnings, parser, given, signature, "
    "converts, lacks, role"
)
_SELECT = f"SELECT {_COLUMNS} FROM files WHERE collection = ?"
_FIRST_PAGE, _LARGEST_PAGE = 128, 8192
_GONE_BEFORE = f"FROM files WHERE collection = ? AND state = {State.GONE:d} AND modify_time < ?"


def _from_row(row: Row) -> File:
    file = File(row[0], row[1].decode(), row[2], row[3].decode(), *row[4:9])
    # These are null in a row from format 2.
    file.given, file.signature = row[9] or b"", row[10] or b""
    file.convert, file.lacks, file.role = bool(row[11]), row[12], row[13]
    return file


def by_ids(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, File]:
    rows = run_in(transaction, f"{_SELECT} AND id IN (...)", collection, among=ids)
    return {row[0]: _from_row(row) for row in rows}


def documents(transaction: Transaction, collection: int, ids: list[int]) -> list[File]:
    """Those of `ids` that are documents now, in that order."""
    found = by_ids(transaction, collection, ids)
    return [found[id] for id in ids if id in found and found[id].state == State.DOCUMENT]


def by_paths(transaction: Transaction, collection: int, paths: Iterable[str]) -> dict[str, File]:
    rows = run_in(transaction, f"{_SELECT} AND path IN (...)", collection, among={p.encode() for p in paths})
    return {file.path: file for file in map(_from_row, rows)}


def document_at(transaction: Transaction, collection: int, path: str) -> File:
    rows = transaction.run(f"{_SELECT} AND composed_path = ?", collection, normalize("NFC", path).encode())
    found = sorted(map(_from_row, rows), key=lambda file: (file.state, file.path != path, file.path))
    if found and found[0].state == State.DOCUMENT:
        return found[0]
    skipped = found and found[0].state != State.GONE
    why = f"it was skipped: {found[0].warnings[0][1]}" if skipped else "paths are relative and case-sensitive"
    raise SheafError(Reason.DOCUMENT_NOT_FOUND, f"there is no document {quoted(path)}; {why}")


def present(transaction: Transaction, collection: int) -> list[File]:
    rows = transaction.run(f"{_SELECT} AND state < ? ORDER BY path", collection, int(State.GONE))
    return [_from_row(row) for row in rows]


def stamps(transaction: Transaction, collection: int, extras: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each present file's path and stamp, and why it was skipped if it was."""
    sql = "SELECT path, stamp, state, warnings, parser, lacks FROM files WHERE collection = ? AND state < ?"
    for path, stamp, state, warnings, parser, lacks in transaction.run(sql, collection, int(State.GONE)):
        skipped = ": ".join(json.loads(warnings)[0]) if state == State.SKIPPED else ""
        # No file has this stamp, so what could now be read better is sent again.
        is_outdated = stamp and ((skipped and parser < PARSER_VERSION) or lacks in extras)
        yield path.decode(), "?" if is_outdated else stamp.decode(), skipped


def outdated(
    transaction: Transaction, version: int, extras: list[str], limit: int
) -> list[tuple[int, int, int]]:
    """The collection, the id and the size of some documents that an older parser read, or one without an extra."""
    sql = (
        "SELECT collection, id, (SELECT length(content) FROM contents WHERE collection = files.collection"
        " AND file = id) + (SELECT COALESCE(MAX(start), 0) FROM originals WHERE collection = files.collection"
        f" AND file = id) FROM files WHERE state = {State.DOCUMENT:d} AND"
    )
    rows = transaction.run(f"{sql} parser < ? ORDER BY parser LIMIT ?", version, limit)
    for extra in extras:
        rows = rows or transaction.run(f"{sql} lacks > '' AND lacks = ? LIMIT ?", extra, limit)
    return rows


def any_gone(transaction: Transaction, collection: int, before: int) -> bool:
    return bool(transaction.run(f"SELECT 1 {_GONE_BEFORE} LIMIT 1", collection, before))


def delete_gone(transaction: Transaction, collection: int, before: int) -> None:
    transaction.run(f"DELETE {_GONE_BEFORE}", collection, before)


def _selected(collection: int, facet_filter: FacetFilter, state: State) -> tuple[str, list[object]]:
    sql = "FROM files WHERE collection = ? AND state = ?"
    values: list[object] = [collection, int(state)]
    for facet in facet_filter.facets:
        sql += " AND id IN (SELECT file FROM facets WHERE collection = ? AND facet = ?)"
        values += [collection, facet]
    if wanted := facet_filter.any_facets:
        marks = ",".join("?" * len(wanted))
        sql += f" AND id IN (SELECT file FROM facets WHERE collection = ? AND facet IN ({marks}))"
        values += [collection, *wanted]
    for comparison, time in ((">=", facet_filter.after), ("<", facet_filter.before)):
        if time is not None:
            sql += f" AND modify_time {comparison} ?"
            values.append(time)
    return sql, values


def _in_path_order(
    transaction: Transaction,
    columns: str,
    selection: tuple[str, list[object]],
    paths: tuple[str, ...],
    start: bytes,
) -> Iterator[Row]:
    """The selected rows that pass the patterns, from `start` on. The second of the columns is the path."""
    sql, size = f"SELECT {columns} {selection[0]} AND path >= ? ORDER BY path LIMIT ?", _FIRST_PAGE
    passes = path_test(paths)
    while True:
        found = transaction.run(sql, *selection[1], start, size)
        yield from (row for row in found if not paths or passes(row[1]))
        if len(found) < size:
            return
        start, size = bytes(found[-1][1]) + b"\0", min(2 * size, _LARGEST_PAGE)


def count(
    transaction: Transaction, collection: int, facet_filter: FacetFilter, state: State = State.DOCUMENT
) -> int:
    sql, values = selection = _selected(collection, facet_filter, state)
    if facet_filter.paths:
        return sum(1 for _ in _in_path_order(transaction, "id, path", selection, facet_filter.paths, b""))
    return int(transaction.run(f"SELECT COUNT(*) {sql}", *values)[0][0])


def with_warnings(
    transaction: Transaction, collection: int, facet_filter: FacetFilter, start: bytes = b""
) -> Iterator[File]:
    """The documents that have warnings and the files that were skipped, by path, from `start` on."""

    def rows(state: State) -> Iterator[Row]:
        sql, values = _selected(collection, facet_filter, state)
        return _in_path_order(
            transaction, _COLUMNS, (f"{sql} AND length(warnings) > 0", values), facet_filter.paths, start
        )

    both = map(rows, (State.DOCUMENT, State.SKIPPED))
    return map(_from_row, heapq.merge(*both, key=lambda row: row[1]))


def selected(
    transaction: Transaction, collection: int, facet_filter: FacetFilter, ids: list[int]
) -> set[int]:
    sql, values = _selected(collection, facet_filter, State.DOCUMENT)
    rows = run_in(transaction, f"SELECT id, path {sql} AND id IN (...)", *values, among=ids)
    return {id for id, path in rows if not facet_filter.paths or path_test(facet_filter.paths)(path)}


def ids_in_path_order(
    transaction: Transaction,
    collection: int,
    facet_filter: FacetFilter,
    after: bytes = b"",
    limit: int = 2**31 - 1,
) -> list[int]:
    sql, values = selection = _selected(collection, facet_filter, State.DOCUMENT)
    if facet_filter.paths:
        passing = _in_path_order(transaction, "id, path", selection, facet_filter.paths, after + b"\0")
        return [row[0] for row in islice(passing, limit)]
    rows = transaction.run(f"SELECT id {sql} AND path > ? ORDER BY path LIMIT ?", *values, after, limit)
    return [row[0] for row in rows]


def path_of(transaction: Transaction, collection: int, id: int) -> bytes:
    """The position in path order that an id marks; the start for 0."""
    if not id:
        return b""
    for (path,) in transaction.run("SELECT path FROM files WHERE collection = ? AND id = ?", collection, id):
        return bytes(path)
    raise SheafError(
        Reason.TOKEN_STALE, "the token stands at a document that was deleted over a week ago; start again"
    )


def signatures(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, bytes]:
    sql = "SELECT id, signature FROM files WHERE collection = ? AND signature IS NOT NULL AND id IN (...)"
    return dict(run_in(transaction, sql, collection, among=ids))


def roles(transaction: Transaction, collection: int) -> list[tuple[int, int]]:
    """The role and the id of each document that has one."""
    sql = f"SELECT role, id FROM files WHERE collection = ? AND state = {State.DOCUMENT:d} AND role > 0"
    return transaction.run(sql, collection)


def save(transaction: Transaction, collection: int, changed: Iterable[File]) -> None:
    updated = ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS.split(", ")[2:])
    transaction.run_many(
        f"INSERT INTO files VALUES (?{', ?' * 15}) ON CONFLICT (collection, id) DO UPDATE SET {updated}",
        [
            (
                *(collection, file.id, file.path.encode(), normalize("NFC", file.path).encode()),
                *(int(file.state), file.stamp.encode(), file.modify_time),
                *(file.sha256, file.stored_metadata, file.stored_warnings, file.parser, file.given),
                *(file.signature, int(file.convert), file.lacks, int(file.role)),
            )
            for file in changed
        ],
    )
