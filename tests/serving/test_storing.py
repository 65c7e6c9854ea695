"""`sheaf backup`, `restore` and `reindex`, and the store's format version."""

import sqlite3
from contextlib import closing

import pytest

from sheaf import v1
from sheaf_indexer.bootstrap import STORE_FILE
from tests.support.harness import reason_of
from tests.support.processes import Command
from tests.support.texts import notes


def contents(sheaf):
    note = sheaf.call("LoadMemory", include_note=True).note
    return sheaf.ranking("otter willow"), list(sheaf.call("ListEvents", session_id="chat").events), note


def alter(file, sql):
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        database.executescript(sql)


@pytest.fixture
def running(start, command):
    """A filled store, which stays served while the commands work on it."""
    with start(command.data_dir) as sheaf:
        sheaf.write(notes(10))
        sheaf.call("AppendEvents", session_id="chat", events=[v1.Event(role="user", content="An otter!")])
        sheaf.batch("otter", memory_mode=v1.MEMORY_MODE_BOTH)
        yield sheaf


def test_a_backup_restores_into_an_empty_store(running, command, start, tmp_path):
    command.run("backup", "copy")
    Command(tmp_path / "other").run("restore", "copy")
    with start(tmp_path / "other") as restored:
        assert all(contents(restored))
        assert contents(restored) == contents(running)


def test_a_served_store_goes_back_to_its_backup_only_when_told(running, command):
    before = contents(running)
    command.run("backup", "copy")
    running.write({"later.md": "otter otter", "notes/000.md": None})
    token = running.batch("otter", max_docs=1).batch.continuation_token
    assert "--replace" in command.run("restore", "copy", status=1).stderr
    assert "later.md" in running.find("otter")
    command.run("restore", "copy", "--replace")
    assert contents(running) == before
    assert running.batch("otter", max_docs=1).documents[0].path != "later.md"
    assert reason_of(running.batch, continuation_token=token) in ("TOKEN_INVALID", "TOKEN_STALE")


def test_reindexing_under_a_server_changes_no_answer(running, command):
    before, files = contents(running), set(command.data_dir.glob("index/*/*"))
    command.run("reindex")
    assert set(command.data_dir.glob("index/*/*")) - files
    assert contents(running) == before
    running.write({"later.md": "heron"})
    assert running.find("heron") == ["later.md"]


def test_what_is_no_whole_backup_is_refused(running, command, tmp_path):
    before = contents(running)
    command.run("backup", "copy")
    whole = (tmp_path / "copy").read_bytes()
    (tmp_path / "cut").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "text").write_text("no database " * 100)
    alter(tmp_path / "foreign", "CREATE TABLE meta (key, value)")
    for name in ("cut", "text", "foreign"):
        assert "STORE_UNUSABLE" in command.run("restore", name, "--replace", status=1).stderr
    assert contents(running) == before


@pytest.mark.parametrize("file", [".", f"data/{STORE_FILE}", f"data/{STORE_FILE}-wal"])
def test_a_backup_never_replaces_a_folder_or_a_part_of_the_store(running, command, file):
    assert "choose another name" in command.run("backup", file, "--replace", status=1).stderr


def test_a_newer_store_is_refused_untouched(start, command):
    with start(command.data_dir) as sheaf:
        sheaf.write(notes(2))
    alter(command.data_dir / STORE_FILE, "UPDATE meta SET value = '999' WHERE name = 'format_version'")

    def files():
        return {path: path.read_bytes() for path in command.data_dir.rglob("*") if path.is_file()}

    before = files()
    for arguments in (["serve", "--indexer-port", 0, "--assembler-port", 0], ["reindex"], ["status"]):
        assert "format version 999" in command.run(*arguments, status=1).stderr
    assert files() == before
