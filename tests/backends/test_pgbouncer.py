"""Behind PgBouncer in transaction mode, each transaction may run in a session that others also use."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import psycopg
import pytest

from sheaf_indexer.ingest.erasure import erase
from sheaf_indexer.store import erasures
from sheaf_indexer.store.retention import prune
from sheaf_indexer.store.sql.postgres import PostgresDatabase
from tests.support.conversations import Session, chat
from tests.support.folders import listing
from tests.support.pgbouncer_server import PgBouncerServer
from tests.support.processes import eventually
from tests.support.texts import notes

SESSIONS = 4
STATE = """SELECT pg_backend_pid(), (SELECT count(*) FROM pg_prepared_statements),
    (SELECT array_agg(name || '=' || setting ORDER BY name) FROM pg_settings
        WHERE source = 'session' AND name <> 'application_name')"""


@pytest.fixture
def pooled_url(postgres, database_url):
    with PgBouncerServer(postgres, SESSIONS) as pooler:
        yield pooler.before(database_url)


def in_every_session(url, statement):
    """As another client of the pool. Its open transactions hold all the sessions at once."""
    with ExitStack() as stack:
        clients = [stack.enter_context(psycopg.connect(url, prepare_threshold=None)) for _ in range(SESSIONS)]
        cursors = [client.execute(statement) for client in clients]
        return sorted(cursor.fetchone() for cursor in cursors if cursor.description)


def test_indexers_share_a_pool_with_other_clients_and_leave_nothing_in_it(pooled_url, join):
    in_every_session(pooled_url, "SET search_path = elsewhere; PREPARE _pg3_0 AS SELECT 1")
    before = in_every_session(pooled_url, STATE)
    assert len({process for process, *_ in before}) == SESSIONS
    pair = [join(database_url=pooled_url) for _ in range(2)]

    def work(number):
        sheaf = pair[number % 2]
        sheaf.write({f"{number}.md": "heron [[0]]"})
        assert f"{number}.md" in sheaf.find("heron", limit=100)
        assert Session(sheaf, chat(4), f"s{number}").prompt().prompt

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, range(24)))
    pair[1].write({"0.md": None})
    engine = pair[0].services.engine
    prune(engine.database)
    with engine.database.read() as transaction:
        pending = erasures.every(transaction)
    assert eventually(lambda: erase(engine, pending, 0))
    assert len(pair[0].find("heron", limit=100)) == 23
    assert in_every_session(pooled_url, STATE) == before


def test_a_backup_and_a_restore_pass_through_the_pool(pooled_url, join, command, tmp_path):
    in_every_session(pooled_url, "SELECT 1")
    sheaf = join(database_url=pooled_url)
    sheaf.write(notes(50))
    command.run("backup", tmp_path / "backup", "--database-url", pooled_url)
    sheaf.call("DeleteCollection")
    command.run("restore", tmp_path / "backup", "--database-url", pooled_url)
    assert list(listing(sheaf)) == list(notes(50))


def test_statements_are_still_prepared_on_a_direct_connection(database_url):
    with closing(PostgresDatabase(database_url)) as database:
        for number in range(10):
            with database.read() as transaction:
                transaction.run("SELECT ? + 1", number)
        with database.read() as transaction:
            assert ("SELECT $1 + 1",) in transaction.run("SELECT statement FROM pg_prepared_statements")
