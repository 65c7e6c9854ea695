"""Links between files, resolved when either end is written so that backlinks cost one look-up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable

from sheaf_indexer import link_resolution
from sheaf_indexer.link_resolution import Named, Namesakes
from sheaf_indexer.parsing.document import Parsed
from sheaf_indexer.store import files
from sheaf_indexer.store.database import Transaction, run_in
from sheaf_indexer.store.files import File, State

_Name = tuple[int, bytes, int]
_Link = tuple[int, int, bytes, int, bytes]


def replace(transaction: Transaction, collection: int, changed: list[tuple[File, Parsed | None]]) -> None:
    ids = [file.id for file, _ in changed]
    sql = "SELECT file, name, by_alias FROM names WHERE collection = ? AND file IN (...)"
    old_names = set(run_in(transaction, sql, collection, among=ids))
    names = {name for file, parsed in changed for name in _names(file, parsed)}
    for table in ("names", "links"):
        sql = f"DELETE FROM {table} WHERE collection = ? AND file = ?"
        transaction.run_many(sql, [(collection, id) for id in ids])
    transaction.run_many("INSERT INTO names VALUES (?, ?, ?, ?)", [(collection, *name) for name in names])

    # A name that came or went can redirect the links of files that did not change.
    sql = (
        "SELECT file, number, target, wiki, name, resolved FROM links WHERE collection = ? AND name IN (...)"
    )
    affected = list(run_in(transaction, sql, collection, among={name for _, name, _ in names ^ old_names}))
    new = [link for file, parsed in changed if parsed for link in _links(file, parsed)]
    namesakes = _namesakes(transaction, collection, {link[4] for link in (*new, *affected)})
    sources = files.by_ids(transaction, collection, {link[0] for link in (*new, *affected)})

    def resolve(source: int, _number: int, target: bytes, wiki: int, name: bytes) -> int | None:
        return namesakes[name].resolve(sources[source].path, target.decode(), bool(wiki))

    transaction.run_many(
        "INSERT INTO links VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(collection, *link, resolve(*link)) for link in new],
    )
    transaction.run_many(
        "UPDATE links SET resolved = ? WHERE collection = ? AND file = ? AND number = ?",
        [(now, collection, *link[:2]) for link in affected if (now := resolve(*link[:5])) != link[5]],
    )


def _stored(name: str) -> bytes:
    """Folding can make a name many times longer, and PostgreSQL indexes only so much."""
    return name.encode()[:1024]


def _names(file: File, parsed: Parsed | None) -> list[_Name]:
    if file.state == State.GONE:
        return []
    aliases = parsed.head.aliases if parsed else []
    return [(file.id, _stored(name), 0) for name in link_resolution.file_names(file.path)] + [
        (file.id, _stored(link_resolution.alias_name(alias)), 1) for alias in aliases
    ]


def _links(file: File, parsed: Parsed) -> list[_Link]:
    targets = {
        (link_resolution.split_destination(link.destination, link.wiki)[0], link.wiki): None
        for link in parsed.outline.links
        if link.destination[:1] != "#"
    }
    return [
        (
            file.id,
            number,
            target.encode(),
            int(wiki),
            _stored(link_resolution.target_name(file.path, target)),
        )
        for number, (target, wiki) in enumerate(targets)
        if target
    ]


def _namesakes(transaction: Transaction, collection: int, names: set[bytes]) -> dict[bytes, Namesakes]:
    sql = (
        "SELECT name, file, (SELECT path FROM files WHERE collection = names.collection AND id = file), by_alias"
        " FROM names WHERE collection = ? AND name IN (...)"
    )
    found: dict[bytes, list[Named]] = defaultdict(list)
    for name, id, path, by_alias in run_in(transaction, sql, collection, among=names):
        found[name].append(Named(id, path.decode(), bool(by_alias)))
    return {name: Namesakes(found[name]) for name in names}


def backlink_counts(transaction: Transaction, collection: int, ids: Iterable[int]) -> dict[int, int]:
    sql = (
        "SELECT resolved, COUNT(DISTINCT file) FROM links"
        " WHERE collection = ? AND file != resolved AND resolved IN (...) GROUP BY resolved"
    )
    return dict(run_in(transaction, sql, collection, among=ids))


def backlinks(transaction: Transaction, collection: int, id: int, limit: int) -> list[str]:
    rows = transaction.run(
        "SELECT DISTINCT (SELECT path FROM files WHERE collection = links.collection AND id = file) AS path"
        " FROM links WHERE collection = ? AND resolved = ? AND file != resolved ORDER BY path LIMIT ?",
        *(collection, id, limit),
    )
    return [row[0].decode() for row in rows]


def resolutions(transaction: Transaction, collection: int) -> dict[tuple[int, str, bool], int]:
    """Where each link that leads anywhere leads, by its source, its target and whether it is a wikilink."""
    sql = "SELECT file, target, wiki, resolved FROM links WHERE collection = ? AND resolved IS NOT NULL"
    return {(row[0], row[1].decode(), bool(row[2])): row[3] for row in transaction.run(sql, collection)}
