"""Format 1 becomes today's, on either database: at once, whole, and whoever else is starting."""

import subprocess
import sys
from contextlib import closing

import pytest

from sheaf import Client
from sheaf_indexer.bootstrap import STORE_FILE, _open_database
from sheaf_indexer.store import migrations, schema
from tests.release.contents import assert_is_whole
from tests.release.recorded import copy_tables, old_data_dir
from tests.support.harness import Harness, error_of
from tests.support.processes import finished

MIGRATE = """
import os, pathlib, sys
from sheaf_indexer.bootstrap import _open_database
from sheaf_indexer.store import migrations

def die(*_):
    os.kill(os.getpid(), 9)

if sys.argv[3:]:
    setattr(migrations, sys.argv[3], die)
database = _open_database(pathlib.Path(sys.argv[1]), sys.argv[2])
print(flush=True)
sys.stdin.read()
migrations.prepare(database)
"""


class Store:
    def __init__(self, data_dir, url):
        self.data_dir, self.url = data_dir, url
        data_dir.mkdir(exist_ok=True)

    def opened(self):
        return closing(_open_database(self.data_dir, self.url))

    def migrating(self, *dying_in):
        """A process that migrates once its input is closed."""
        command = [sys.executable, "-c", MIGRATE, self.data_dir, self.url, *dying_in]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(command, text=True, **pipes)
        process.stdout.readline()
        return process

    def shape(self):
        """Its format, and each table's columns and indexes."""
        if self.url:
            queries = (
                "SELECT table_name::text, ordinal_position, column_name::text, data_type::text,"
                " column_default::text FROM information_schema.columns WHERE table_schema = 'sheaf'",
                "SELECT indexdef FROM pg_indexes WHERE schemaname = 'sheaf'",
            )
        else:
            queries = (
                "SELECT m.name, c.* FROM sqlite_master m, pragma_table_info(m.name) c",
                "SELECT sql FROM sqlite_master WHERE type = 'index' AND sql NOTNULL",
            )
        with self.opened() as database, database.read() as transaction:
            version = schema.meta_value(transaction, "format_version")
            return version, [set(transaction.run(query)) for query in queries]

    def assert_is_whole(self):
        with (
            Harness.start(self.data_dir, database_url=self.url) as sheaf,
            Client(sheaf.address("assembler"), indexer=sheaf.address("indexer")) as client,
        ):
            assert_is_whole(client)


@pytest.fixture
def old(tmp_path, new_url):
    store = Store(old_data_dir(tmp_path / "old"), new_url())
    if store.url:
        with store.opened() as database, database.write() as transaction:
            copy_tables(store.data_dir / STORE_FILE, transaction)
    return store


def test_a_migrated_store_has_the_tables_of_a_new_one(old, new_url, tmp_path):
    new = Store(tmp_path / "new", new_url())
    before = old.shape()
    for store in (old, new):
        with store.opened() as database:
            migrations.prepare(database)
    assert before != old.shape() == new.shape()
    old.assert_is_whole()


def test_a_migration_that_is_killed_leaves_the_old_format_whole(old):
    before = old.shape()
    finished(old.migrating("_finish_deletions"), -9)
    assert old.shape() == before
    old.assert_is_whole()


def test_of_processes_that_start_together_one_migrates(old):
    processes = [old.migrating() for _ in range(4)]
    for process in processes:
        process.stdin.close()
        process.stdin = None
    for process in processes:
        finished(process)
    old.assert_is_whole()


def test_a_process_stops_writing_once_a_newer_one_has_migrated(start, tmp_path):
    with start(tmp_path) as sheaf:
        sheaf.write({"a.md": "An otter."})
        with sheaf.services.engine.database.write() as transaction:
            transaction.run("UPDATE meta SET value = ? WHERE name = 'format_version'", b"99")
        error = error_of(sheaf.write, {"b.md": "A heron."})
        assert (error.reason, "version 99" in error.message) == ("STORE_UNUSABLE", True)
