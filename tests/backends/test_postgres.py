"""Several indexers on one PostgreSQL."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

import sheaf_app
from sheaf import v1
from sheaf_indexer.store import collections
from sheaf_indexer.store.sql import postgres
from tests.support.conversations import Session, calling, chat, event, result
from tests.support.folders import listing, text_of
from tests.support.harness import Harness, error_of
from tests.support.processes import eventually
from tests.support.texts import notes

ODD_PATHS = [
    "a.md",
    "B.md",
    "a/b.md",
    "a-b.md",
    "a b.md",
    "_.md",
    "é.md",
    "ｚ.md",
    "🧭.md",
    "한.md",
    "%s?.md",
]


def test_a_write_on_one_indexer_is_seen_by_the_next_read_on_another(join, index_settings):
    pair = [join(**index_settings), join(**index_settings)]
    for number in range(10):
        writer, reader = pair[number % 2], pair[1 - number % 2]
        writer.write({f"{number}.md": f"otter w{number}", f"{number - 1}.md": None})
        assert reader.find("otter") == [f"{number}.md"]
        assert [document.path for document in reader.batch("otter").documents] == [f"{number}.md"]
        (sequence,) = Session(writer).append(event("user", f"heron{number}"))
        assert reader.call("Retrieve", query=f"heron{number}").candidates[0].sequence == sequence


def test_a_write_that_commits_after_later_ones_is_not_missed(join, index_settings, database_url):
    slow, fast, reader = (join(**index_settings) for _ in range(3))
    elsewhere = Harness(fast.services, "elsewhere")
    fast.write({"first.md": "otter"})
    with psycopg.connect(database_url, autocommit=True) as holder, ThreadPoolExecutor() as pool:
        # Holds the slow write at its very commit, when it has its revision and has logged its change.
        holder.execute(
            """CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql
                AS 'BEGIN PERFORM pg_advisory_xact_lock(7); RETURN NULL; END';
            CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON sheaf.files INITIALLY DEFERRED
                FOR EACH ROW WHEN (NEW.path = 'slow.md') EXECUTE FUNCTION hold();
            SELECT pg_advisory_lock(7)"""
        )

        def waiters():
            return holder.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone()[0]

        try:
            writes = [pool.submit(slow.write, {"slow.md": "otter"})]
            eventually(lambda: waiters() == 1)
            writes.append(pool.submit(fast.write, {"fast.md": "otter"}))
            eventually(lambda: waiters() == 2 or writes[1].done())
            elsewhere.write({"other.md": "otter"})
            assert "slow.md" not in reader.find("otter")
        finally:
            holder.execute("SELECT pg_advisory_unlock(7)")
        for write in writes:
            write.result()
    assert sorted(reader.find("otter")) == ["fast.md", "first.md", "slow.md"]
    assert reader.find("otter", collection="elsewhere") == ["other.md"]


def test_a_writer_that_freezes_does_not_hold_its_collection_for_ever(join, database_url, monkeypatch):
    sheaf = join()
    sheaf.write({"a.md": "otter"})
    monkeypatch.setattr(postgres, "_SILENT_WRITER_SECONDS", 1)
    request = v1.WriteDocumentsRequest(writes=[v1.DocumentWrite(path="b.md", content=b"otter")])

    def freeze():
        with closing(postgres.PostgresDatabase(database_url)) as frozen, frozen.write() as transaction:
            collections.lock(transaction, "default")
            monkeypatch.setattr(postgres, "_SILENT_WRITER_SECONDS", 60)  # for the writer that overtakes
            sheaf.services.indexer.call(request, v1.WriteDocumentsResponse, timeout=30)
            overtaken.append(True)

    overtaken = []
    assert error_of(freeze).reason == "UNAVAILABLE"
    assert overtaken
    assert sheaf.find("otter") == ["a.md", "b.md"]


def test_indexers_that_start_together_on_an_empty_database_agree(join, index_settings):
    def start_and_write(number):
        sheaf = join(**index_settings)
        sheaf.write({f"{number}.md": "otter"})
        return sheaf

    with ThreadPoolExecutor() as pool:
        started = list(pool.map(start_and_write, range(4)))
    assert [sheaf.find("otter") for sheaf in started] == [[f"{n}.md" for n in range(4)]] * 4


def test_a_backup_from_sqlite_is_whole_in_postgres(join, index_settings, command, database_url, tmp_path):
    def everything(sheaf):
        sessions = [Session(sheaf, id=id) for id in ("s", "Z 🧭")]
        memory = sheaf.call("LoadMemory", include_note=True)
        memory.ClearField("revision")
        return {
            "documents": [(d, text_of(sheaf, path)) for path, d in listing(sheaf).items()],
            "walk": [d.path for b in sheaf.walk("otter", order=v1.ORDER_PATH) for d in b.documents],
            "ranking": sheaf.find("otter willow", limit=100),
            "tagged": sheaf.find("otter", filter=v1.Filter(fields={"kind": "a\0b"})),
            "sessions": list(sheaf.call("ListSessions").sessions),
            "events": [session.events() for session in sessions],
            "wake": sessions[1].events(wake_id="w\0"),
            "prompts": [session.prompt(400, query="willow").prompt for session in sessions],
            "memory": memory,
        }

    with Harness.start(command.data_dir) as source:
        source.write(notes(12) | dict.fromkeys(ODD_PATHS, "An otter, and [[a]]."))
        source.write({"nul.md": '---\nkind: "a\\0b"\ntitle: "t\\0"\n---\notter', "notes/003.md": None})
        source.walk("otter", memory_mode=v1.MEMORY_MODE_BOTH)
        Session(source, chat(40)).call("CompactSession")
        odd = [calling("c\0"), result("c\0", "x\0y"), event("user", "\0", wake_id="w\0", event_id="e\0")]
        Session(source, odd, "Z 🧭")
        expected = everything(source)
    assert all(expected.values())
    assert expected["memory"].found
    assert expected["walk"] == sorted(expected["walk"], key=str.encode)

    command.run("backup", tmp_path / "backup")
    index = [f"--opensearch-url={url}" for url in index_settings.values()]
    command.run("restore", tmp_path / "backup", "--database-url", database_url, *index, "--data-dir", "new")
    restored = join(**index_settings)
    assert everything(restored) == expected
    assert Session(restored, id="Z 🧭").append(odd[2], event("user", "\0")) == [3, 4]

    command.run("backup", tmp_path / "back", "--database-url", database_url, "--data-dir", "new")
    command.run("restore", tmp_path / "back", "--data-dir", "again")
    with Harness.start(tmp_path / "again") as again:
        assert listing(again) == listing(restored)


@pytest.mark.parametrize(
    ("url", "said"),
    [
        ("mysql://u:hunter2@127.0.0.1/d", "it looks like postgresql://"),
        ("postgresql://u:hunter2@127.0.0.1:{port}/d?odd=1", "it looks like postgresql://"),
        ("postgresql://postgres:hunter2@127.0.0.1:{port}/absent", '"absent" does not exist'),
        ("postgresql://postgres:hunter2@127.0.0.1:{port}/postgres?sslmode=require", "SSL"),
    ],
)
def test_a_wrong_url_is_explained_without_its_password(join, postgres, url, said):
    error = error_of(join, database_url=url.format(port=postgres.port))
    assert said in error.message
    assert "hunter2" not in error.message


def test_a_command_given_postgres_passes_over_a_server_on_sqlite(command, database_url):
    with command.serving():
        command.run("session", "append", "moved", "hello", "--role", "user", "--database-url", database_url)
        assert "moved" not in command.run("session", "list").stdout
    assert "moved" in command.run("session", "list", "--database-url", database_url).stdout


def test_a_lasting_client_follows_a_server_on_postgres_past_an_old_sqlite_store(command, database_url):
    command.run("session", "append", "old", "hello", "--role", "user")
    with command.serving("--database-url", database_url), sheaf_app.open(data_dir=command.data_dir) as sheaf:
        sheaf.write({"new.md": "otter"})
    assert "otter" in command.run("read", "new.md", "--database-url", database_url).stdout
