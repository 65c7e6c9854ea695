"""Backup and restore. A backup is a SQLite store in one file, whichever database it was taken from."""

from __future__ import annotations

import os
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from sheaf.batches import batches
from sheaf.errors import Reason, SheafError, quoted
from sheaf_indexer.store import collections, migrations, schema
from sheaf_indexer.store.collections import Collection
from sheaf_indexer.store.sql.protocol import Database, Row, Transaction
from sheaf_indexer.store.sql.sqlite import SqliteDatabase

_BATCH_ROWS, _BATCH_BYTES = 2000, 8 << 20


def back_up(database: Database, file: Path, only: str = "") -> list[Collection]:
    """Copies one consistent snapshot, while writes go on. `file` appears only when it is whole."""
    partial = file.with_name(f".{file.name}.{secrets.token_hex(4)}")
    try:
        partial.touch(0o600, exist_ok=False)
        with closing(SqliteDatabase(partial, shared=False)) as backup, database.read() as source:
            migrations.prepare(backup)
            chosen = collections.one_or_all(source, only)
            with backup.write() as target:
                for collection in chosen:
                    _copy(source, collection.id, target, collection)
        partial.replace(file)
        folder = os.open(file.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
    except OSError as error:
        raise SheafError(Reason.UNWRITABLE, f"cannot write {file}: {error.strerror}") from None
    finally:
        partial.unlink(missing_ok=True)
    return chosen


def restore(
    database: Database, file: Path, only: str = "", *, overwrite: bool
) -> tuple[list[Collection], list[int]]:
    """All or nothing. Returns the restored collections, each with a new identity, and the ids of those replaced."""
    with _opened_backup(file) as source, database.write() as target:
        restored, replaced = [], []
        for collection in collections.one_or_all(source, only):
            if collections.find(target, collection.name):
                if not overwrite:
                    problem = f"the store already has the collection {quoted(collection.name)}; nothing was restored"
                    raise SheafError(Reason.INVALID_ARGUMENT, f"{problem}. Pass --replace to overwrite it")
                present = collections.lock(target, collection.name)
                collections.delete(target, present)
                replaced.append(present.id)
            restored.append(replace(collection, id=collections.new_id()))
            _copy(source, collection.id, target, restored[-1])
    return restored, replaced


@contextmanager
def _opened_backup(file: Path) -> Iterator[Transaction]:
    if not file.is_file():
        raise SheafError(Reason.UNREADABLE, f"there is no file {file}")
    with ExitStack() as stack:
        backup = stack.enter_context(closing(SqliteDatabase(file, shared=False)))
        with backup.read() as source:
            if not _is_backup(source):
                raise SheafError(Reason.STORE_UNUSABLE, f"{file} is damaged, or is no backup of Sheaf's")
            is_old = schema.stored_format(source) < schema.FORMAT_VERSION
        if is_old:
            # The file itself must still restore into the release that made it.
            copy = Path(stack.enter_context(TemporaryDirectory(prefix="sheaf-"))) / "backup"
            backup.copy_to(copy)
            backup = stack.enter_context(closing(SqliteDatabase(copy, shared=False)))
            migrations.prepare(backup)
        yield stack.enter_context(backup.read())


def _is_backup(source: Transaction) -> bool:
    # Many programs have a table named `meta`.
    columns = [column[1] for column in source.run("PRAGMA table_info(meta)")]
    return (
        columns == ["name", "value"]
        and bool(source.run("SELECT 1 FROM meta WHERE name = 'format_version'"))
        and source.run("PRAGMA integrity_check(1)") == [("ok",)]
    )


def _copy(source: Transaction, source_id: int, target: Transaction, collection: Collection) -> None:
    collections.insert(target, collection)
    for table in schema.COLLECTION_TABLES:
        rows = source.stream(f"SELECT * FROM {table} WHERE collection = ?", source_id)
        for batch in batches(rows, _row_bytes, _BATCH_BYTES, _BATCH_ROWS):
            sql = f"INSERT INTO {table} VALUES ({','.join('?' * len(batch[0]))})"
            target.run_many(sql, [(collection.id, *row[1:]) for row in batch])


def _row_bytes(row: Row) -> int:
    return sum(len(value) for value in row if isinstance(value, bytes))
