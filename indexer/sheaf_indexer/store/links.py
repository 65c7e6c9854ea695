"""Links between files, resolved when either end is written so that backlinks cost one look-up."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from sheaf_indexer.model import link_targets
from sheaf_indexer.model.document import Parsed
from sheaf_indexer.model.link_targets import Named, Namesakes
from sheaf_indexer.store.files import File, State
from sheaf_indexer.store.sql.protocol import Row, Transaction, run_in

_Name = tuple[int, bytes, int]
# How many namesakes make it worth a query to leave most of their links alone.
_CROWD = 8
_SELECT = "SELECT file, number, target, wiki, name, scope, resolved FROM links WHERE collection = ?"


class _Link(NamedTuple):
    file: int
    number: int
    target: bytes
    wiki: int
    name: bytes
    scope: bytes
    resolved: int | None = None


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
    resolver = _Resolver(transaction, collection, {file.id: file.path for file, _ in changed})
    departed = {file for file, _, _ in old_names - names}
    rows = {*run_in(transaction, f"{_SELECT} AND resolved IN (...)", collection, among=departed)}
    affected = [_Link(*row) for row in rows.union(resolver.redirectable(names - old_names))]
    new = [link for file, parsed in changed if parsed for link in _links(file, parsed)]
    resolver.load([*new, *affected])
    transaction.run_many(
        "INSERT INTO links (collection, file, number, target, wiki, name, scope, resolved)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        [(collection, *link[:-1], resolver.resolve(link)) for link in new],
    )
    transaction.run_many(
        "UPDATE links SET resolved = ? WHERE collection = ? AND file = ? AND number = ?",
        [
            (now, collection, link.file, link.number)
            for link in affected
            if (now := resolver.resolve(link)) != link.resolved
        ],
    )


class _Resolver:
    def __init__(self, transaction: Transaction, collection: int, paths: dict[int, str]) -> None:
        self._transaction, self._collection, self._paths = transaction, collection, paths
        self._namesakes: dict[bytes, Namesakes] = {}
        self._resolved: dict[tuple[str, bytes, int], int | None] = {}

    def redirectable(self, arrived: set[_Name]) -> Iterator[Row]:
        """The stored links that may now mean one of the files that have `arrived` under a name."""
        sql = (
            "SELECT DISTINCT name FROM names WHERE collection = ? AND name IN (...)"
            " AND EXISTS (SELECT 1 FROM links WHERE collection = names.collection AND name = names.name)"
        )
        linked = {name for (name,) in self._run_in(sql, among={name for _, name, _ in arrived})}
        self._load_names(linked)
        scopes: dict[bytes, set[str]] = defaultdict(set)
        everywhere = set()
        for file, name, by_alias in arrived:
            if name in linked:
                namesakes, path = self._namesakes[name], self._paths[file]
                if (
                    by_alias
                    or len(namesakes) < _CROWD
                    or namesakes.is_default(name.decode(errors="ignore"), path)
                ):
                    everywhere.add(name)
                scopes[name] |= link_targets.file_scopes(path)
        yield from self._run_in(f"{_SELECT} AND name IN (...)", among=everywhere)
        for name in linked - everywhere:
            yield from self._run_in(
                f"{_SELECT} AND name = ? AND scope IN (...)", name, among=map(_stored, scopes[name])
            )

    def load(self, links: list[_Link]) -> None:
        self._load_names({link.name for link in links})
        sql = "SELECT id, path FROM files WHERE collection = ? AND id IN (...)"
        sources = self._run_in(sql, among={link.file for link in links} - self._paths.keys())
        self._paths |= {id: path.decode() for id, path in sources}

    def resolve(self, link: _Link) -> int | None:
        source = self._paths[link.file]
        if (key := (source.rpartition("/")[0], link.target, link.wiki)) not in self._resolved:
            self._resolved[key] = self._namesakes[link.name].resolve(
                source, link.target.decode(), bool(link.wiki)
            )
        return self._resolved[key]

    def _load_names(self, names: set[bytes]) -> None:
        sql = (
            "SELECT name, file, (SELECT path FROM files WHERE collection = names.collection AND id = file), by_alias"
            " FROM names WHERE collection = ? AND name IN (...)"
        )
        found: dict[bytes, list[Named]] = {name: [] for name in names - self._namesakes.keys()}
        for name, id, path, by_alias in self._run_in(sql, among=found):
            found[name].append(Named(id, path.decode(), bool(by_alias)))
        self._namesakes |= {name: Namesakes(named) for name, named in found.items()}

    def _run_in(self, sql: str, *values: object, among: Iterable[object]) -> Iterator[Row]:
        return run_in(self._transaction, sql, self._collection, *values, among=among)


def _stored(name: str) -> bytes:
    """Folding can make a name many times longer, and PostgreSQL indexes only so much."""
    return name.encode()[:1024]


def _names(file: File, parsed: Parsed | None) -> list[_Name]:
    if file.state == State.GONE:
        return []
    aliases = parsed.metadata.aliases if parsed else []
    return [(file.id, _stored(name), 0) for name in link_targets.file_names(file.path)] + [
        (file.id, _stored(link_targets.alias_name(alias)), 1) for alias in aliases
    ]


def _links(file: File, parsed: Parsed) -> list[_Link]:
    targets = {
        (link_targets.split_destination(link.destination, link.wiki)[0], link.wiki): None
        for link in parsed.outline.links
        if link.destination[:1] != "#"
    }
    return [
        _Link(
            file.id,
            number,
            target.encode(),
            int(wiki),
            _stored(link_targets.target_name(file.path, target)),
            _stored(link_targets.link_scope(file.path, target)),
        )
        for number, (target, wiki) in enumerate(targets)
        if target
    ]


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


def resolved(
    transaction: Transaction, collection: int, file: int, targets: Iterable[str]
) -> dict[tuple[str, bool], int]:
    """Where those of a file's links lead, by their target and whether each is a wikilink."""
    sql = "SELECT target, wiki, resolved FROM links WHERE collection = ? AND file = ? AND target IN (...)"
    rows = run_in(transaction, sql, collection, file, among=[target.encode() for target in targets])
    return {(target.decode(), bool(wiki)): id for target, wiki, id in rows if id is not None}


def resolutions(transaction: Transaction, collection: int) -> dict[tuple[int, str, bool], int]:
    """Where each link that leads anywhere leads, by its source, its target and whether it is a wikilink."""
    sql = "SELECT file, target, wiki, resolved FROM links WHERE collection = ? AND resolved IS NOT NULL"
    return {(row[0], row[1].decode(), bool(row[2])): row[3] for row in transaction.run(sql, collection)}
