"""A primary hands over to its standby, and stays up."""

from contextlib import ExitStack, closing

import pytest

from sheaf_indexer.store.sql import postgres as store
from sheaf_indexer.store.sql.postgres import PostgresDatabase
from tests.backends.relay import Relay
from tests.support.folders import listing
from tests.support.harness import Harness, error_of
from tests.support.postgres_server import PostgresServer
from tests.support.processes import eventually


@pytest.fixture
def old():
    with PostgresServer() as server:
        yield server


@pytest.fixture
def new(old):
    with PostgresServer(standby_of=old) as server:
        yield server


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:
        yield lambda name, url: stack.enter_context(Harness.start(tmp_path / name, database_url=url))


def url_of(*ports):
    return f"postgresql://postgres@{','.join(f'127.0.0.1:{port}' for port in ports)}/postgres"


def replicate(old, new):
    place = old.sql("SELECT pg_current_wal_lsn()")
    eventually(lambda: new.sql(f"SELECT pg_last_wal_replay_lsn() >= '{place}'") == "t")


def promote(old, new):
    replicate(old, new)
    assert new.sql("SELECT pg_promote()") == "t"


def restart_as_standby(server):
    server.stop()
    (server.folder / "data/standby.signal").touch()
    server.start()


def set_read_only(server):
    server.sql("ALTER SYSTEM SET default_transaction_read_only = on")
    server.sql("SELECT pg_reload_conf()")
    eventually(lambda: server.sql("SHOW default_transaction_read_only") == "on")


def port_of(transaction):
    with transaction() as begun:
        return begun.run("SELECT inet_server_port()")[0][0]


@pytest.mark.parametrize("demote", [restart_as_standby, set_read_only])
@pytest.mark.parametrize("address", ["several hosts", "one name"])
def test_the_next_write_and_the_next_read_go_to_the_new_primary(old, new, start, demote, address):
    with Relay(old.port) as name:
        url = url_of(name.port) if address == "one name" else url_of(old.port, new.port)
        writer, reader = start("writer", url), start("reader", url)
        writer.write({"a.md": "otter"})
        assert reader.find("otter") == ["a.md"]
        promote(old, new)
        name.target = new.port
        demote(old)
        writer.write({"b.md": "otter"})
        assert reader.find("otter") == ["a.md", "b.md"]
    assert new.sql("SELECT count(*) FROM sheaf.files") == "2"


def test_reads_go_on_while_there_is_no_primary_and_leave_when_there_is_one(old, new, start):
    writer, reader = (start(name, url_of(old.port, new.port)) for name in ("writer", "reader"))
    writer.write({"a.md": "otter"})
    set_read_only(old)
    assert writer.find("otter") == reader.find("otter") == ["a.md"]
    error = error_of(writer.write, {"b.md": "otter"})
    assert (error.reason, "read-only" in error.message) == ("UNAVAILABLE", True)
    promote(old, new)
    writer.write({"c.md": "otter"})
    assert list(listing(writer)) == ["a.md", "c.md"]
    eventually(lambda: reader.find("otter") == ["a.md", "c.md"])


def test_a_lone_standby_serves_reads(old, new, start):
    start("writer", old.url()).write({"a.md": "otter"})
    replicate(old, new)
    reader = start("reader", new.url())
    assert reader.find("otter") == ["a.md"]
    assert error_of(reader.write, {"b.md": "otter"}).reason == "UNAVAILABLE"


def test_a_standby_is_used_only_when_the_url_asks_for_one(old, new):
    url = url_of(new.port, old.port)
    with closing(PostgresDatabase(url)) as database:
        assert port_of(database.read) == port_of(database.write) == old.port
    replicate(old, new)
    with closing(PostgresDatabase(f"{url}?target_session_attrs=prefer-standby")) as database:
        assert port_of(database.read) == new.port


def test_a_name_is_followed_even_if_the_old_server_still_takes_writes(old, new, monkeypatch):
    monkeypatch.setattr(store, "_CONNECTION_SECONDS", 1, raising=False)
    with Relay(old.port) as name, closing(PostgresDatabase(url_of(name.port))) as database:
        promote(old, new)
        name.target = new.port
        eventually(lambda: port_of(database.read) == new.port)
