"""What each release left behind. The files in its folder never change."""

import json
import lzma
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

RELEASE, *LATER_RELEASES = sorted(Path(__file__).parent.glob("[0-9]*"))


def replies_of(release):
    return json.loads((release / "replies.json").read_text())


REPLIES = replies_of(RELEASE)


def old_data_dir(folder, release=RELEASE):
    shutil.unpack_archive(release / "data.tar.xz", folder)
    # A saved request expires after a week, and these were saved long ago.
    with closing(sqlite3.connect(folder / "store.sqlite3")) as store, store:
        store.execute("UPDATE token_settings SET expire_time = 1 << 40")
    return folder


def old_backup(file, release=RELEASE):
    file.write_bytes(lzma.decompress((release / "backup.xz").read_bytes()))
    return file


def copy_tables(store_file, transaction):
    """Into another database. One set of statements has always served both kinds."""
    with closing(sqlite3.connect(store_file)) as store:
        objects = store.execute("SELECT type, name, sql FROM sqlite_master WHERE sql NOTNULL").fetchall()
        for kind, name, statement in objects:
            transaction.run(statement)
            if kind == "table" and (rows := store.execute(f"SELECT * FROM {name}").fetchall()):
                transaction.run_many(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
