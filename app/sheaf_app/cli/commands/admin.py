"""`sheaf backup`, `restore` and `reindex`. They work on the store itself, served or not."""

from __future__ import annotations

import math
import signal
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from sheaf import v1
from sheaf.errors import Reason, SheafError
from sheaf.text.strings import counted
from sheaf_app.cli.context import Context, Registry
from sheaf_app.cli.terminal import one_line, say

if TYPE_CHECKING:
    from sheaf_indexer.engine import Engine
    from sheaf_indexer.store.collections import Collection


def register(commands: Registry) -> None:
    parser = commands.add("backup", "Copy the store, or one --collection, into a file.", _backup)
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--replace", action="store_true", help="Overwrite the file.")
    parser = commands.add(
        "restore", "Put a backup's collections, or one --collection, into the store.", _restore
    )
    parser.add_argument("file", type=Path, metavar="FILE")
    parser.add_argument("--replace", action="store_true", help="Overwrite collections of the same names.")
    commands.add("reindex", "Build the index anew from the store.", _reindex)


def _engine(context: Context, *, must_exist: bool) -> Engine:
    from sheaf_indexer.bootstrap import STORE_FILE

    settings = context.services.settings
    if getattr(context.arguments, "indexer", None) or getattr(context.arguments, "assembler", None):
        raise SheafError(
            Reason.INVALID_ARGUMENT, "this works on the store, not through a server; give --data-dir"
        )
    if must_exist and not settings.database_url and not (settings.data_path / STORE_FILE).exists():
        raise SheafError(Reason.STORE_UNUSABLE, f"there is no store in {settings.data_path}; give --data-dir")
    return context.services.engine


def _backup(context: Context) -> None:
    from sheaf_indexer.bootstrap import STORE_FILE
    from sheaf_indexer.store.backup import back_up

    file = context.arguments.file
    store = (context.services.settings.data_path / STORE_FILE).resolve()
    if str(file.resolve()) in (f"{store}{suffix}" for suffix in ("", "-wal", "-shm", "-journal", ".lock")):
        raise SheafError(Reason.INVALID_ARGUMENT, f"{file} is part of the store itself; choose another name")
    if file.is_dir():
        raise SheafError(Reason.INVALID_ARGUMENT, f"{file} is a folder; choose another name")
    if file.exists() and not context.arguments.replace:
        raise SheafError(Reason.INVALID_ARGUMENT, f"{file} exists; choose another name, or pass --replace")
    _report(
        context, "Backed up", back_up(_engine(context, must_exist=True).database, file, context.collection)
    )


def _restore(context: Context) -> None:
    from sheaf_indexer.maintenance.erasure import REWRITTEN_BYTES
    from sheaf_indexer.store.backup import restore

    engine, arguments = _engine(context, must_exist=False), context.arguments
    restored, replaced = restore(
        engine.database, arguments.file, context.collection, overwrite=arguments.replace
    )
    for id in replaced:
        engine.discard(id)
    if replaced:
        engine.database.scrub(rewrite_up_to=REWRITTEN_BYTES)
    _reparse(engine)
    engine.rebuild(restored)
    _report(context, "Restored", restored)


def _reindex(context: Context) -> None:
    from sheaf_indexer.store import collections

    # As an exception, so that a half-built index is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    engine = _engine(context, must_exist=True)

    def chosen() -> list[Collection]:
        with engine.database.read() as transaction:
            return collections.one_or_all(transaction, context.collection)

    _reparse(engine)
    if context.collection:
        engine.rebuild(chosen())
    else:
        engine.rebuild_all()
        engine.database.scrub(rewrite_up_to=math.inf)
    _report(context, "Reindexed", chosen())


def _reparse(engine: Engine) -> None:
    from sheaf_indexer.maintenance.reparse import reparse_some

    while reparse_some(engine):
        pass


def _report(context: Context, verb: str, done: list[Collection]) -> None:
    from sheaf_indexer.browse.status import collection_message

    def show(reply: v1.ListCollectionsResponse) -> None:
        listed = ", ".join(f"{c.name} ({counted(c.document_count, 'document')})" for c in reply.collections)
        say(one_line(f"{verb} {listed or 'an empty store'}."))

    context.show(v1.ListCollectionsResponse(collections=map(collection_message, done)), show)
