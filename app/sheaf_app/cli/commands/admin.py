"""`sheaf backup`, `restore` and `reindex`. They work on the store itself, served or not."""

from __future__ import annotations

import signal
import sys
from pathlib import Path

from sheaf import v1
from sheaf.errors import Reason, SheafError
from sheaf.text.strings import counted
from sheaf_app.cli.context import Context, Registry
from sheaf_app.cli.terminal import one_line, say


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


def _check_store(context: Context, *, must_exist: bool) -> None:
    from sheaf_indexer.bootstrap import STORE_FILE

    settings = context.services.settings
    if getattr(context.arguments, "indexer", None) or getattr(context.arguments, "assembler", None):
        raise SheafError(
            Reason.INVALID_ARGUMENT, "this works on the store, not through a server; give --data-dir"
        )
    if must_exist and not settings.database_url and not (settings.data_path / STORE_FILE).exists():
        raise SheafError(Reason.STORE_UNUSABLE, f"there is no store in {settings.data_path}; give --data-dir")


def _backup(context: Context) -> None:
    from sheaf_indexer.admin import back_up
    from sheaf_indexer.bootstrap import STORE_FILE

    file = context.arguments.file
    store = (context.services.settings.data_path / STORE_FILE).resolve()
    if str(file.resolve()) in (f"{store}{suffix}" for suffix in ("", "-wal", "-shm", "-journal", ".lock")):
        raise SheafError(Reason.INVALID_ARGUMENT, f"{file} is part of the store itself; choose another name")
    if file.is_dir():
        raise SheafError(Reason.INVALID_ARGUMENT, f"{file} is a folder; choose another name")
    if file.exists() and not context.arguments.replace:
        raise SheafError(Reason.INVALID_ARGUMENT, f"{file} exists; choose another name, or pass --replace")
    _check_store(context, must_exist=True)
    _report(context, "Backed up", back_up(context.services.engine, file, context.collection))


def _restore(context: Context) -> None:
    from sheaf_indexer.admin import restore

    _check_store(context, must_exist=False)
    file, overwrite = context.arguments.file, context.arguments.replace
    _report(
        context, "Restored", restore(context.services.writer, file, context.collection, overwrite=overwrite)
    )


def _reindex(context: Context) -> None:
    from sheaf_indexer.admin import reindex

    # As an exception, so that a half-built index is removed.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    _check_store(context, must_exist=True)
    _report(context, "Reindexed", reindex(context.services.writer, context.collection))


def _report(context: Context, verb: str, done: list[v1.Collection]) -> None:
    def show(reply: v1.ListCollectionsResponse) -> None:
        listed = ", ".join(f"{c.name} ({counted(c.document_count, 'document')})" for c in reply.collections)
        say(one_line(f"{verb} {listed or 'an empty store'}."))

    context.show(v1.ListCollectionsResponse(collections=done), show)
