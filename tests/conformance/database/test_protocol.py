"""What every `Database` promises."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from sheaf_indexer.bootstrap import _open_database
from sheaf_indexer.store.sql.protocol import run_in
from tests.support.processes import PATIENCE_SECONDS

INSERT = "INSERT INTO birds VALUES (?, ?)"


@pytest.fixture
def connect(new_url, tmp_path):
    """Opens the test's database once more, as another process would."""
    url = new_url()
    with ExitStack() as stack:
        yield lambda: stack.enter_context(closing(_open_database(tmp_path, url)))


@pytest.fixture
def database(connect):
    database = connect()
    with database.write() as transaction:
        transaction.run("CREATE TABLE birds (id BIGINT PRIMARY KEY, name BYTEA)")
    return database


def insert(database, *rows):
    with database.write() as transaction:
        transaction.run_many(INSERT, rows)


def birds(transaction):
    return transaction.run("SELECT id, name FROM birds ORDER BY id")


def stored(database):
    with database.read() as transaction:
        return birds(transaction)


def test_values_come_back_as_they_were_given(database):
    rows = [(-(2**63), b""), (0, None), (1, b"? %s '\0"), (2**63 - 1, bytes(range(256)) * 4000)]
    insert(database, *rows)
    assert stored(database) == rows
    assert [type(name) for _, name in stored(database)] == [bytes, type(None), bytes, bytes]


def test_bytes_sort_and_compare_as_bytes_in_any_collation(database):
    names = [name.encode() for name in ("a", "B", "a\0", "a/b", "a-b", "é", "～", "🧭", "")]
    insert(database, *enumerate(names))
    with database.read() as transaction:
        later = transaction.run("SELECT name FROM birds WHERE name > ? ORDER BY name", b"B")
    assert [name for (name,) in later] == sorted(name for name in names if name > b"B")


def test_a_write_sees_itself_and_returns_rows_only_when_asked(database):
    with database.write() as transaction:
        assert transaction.run(INSERT, 1, b"wren") == []
        assert transaction.run("UPDATE birds SET id = id + 1 RETURNING id") == [(2,)]
        transaction.run_many(INSERT, iter([]))
        transaction.run_many(INSERT, iter([(3, b"lark")]))
        assert birds(transaction) == [(2, b"wren"), (3, b"lark")]


def test_a_write_outlives_the_connection_that_made_it(database, connect):
    insert(database, (1, b"wren"))
    database.close()
    assert stored(connect()) == [(1, b"wren")]


def test_an_exception_undoes_a_whole_write_with_its_tables(database):
    with pytest.raises(KeyError), database.write() as transaction:
        transaction.run(INSERT, 1, b"wren")
        transaction.run("CREATE TABLE nests (id BIGINT)")
        raise KeyError
    with database.write() as transaction:
        assert birds(transaction) == []
        assert [database.has_table(transaction, name) for name in ("birds", "nests")] == [True, False]


def test_a_refused_statement_undoes_the_write_and_repeats_no_value(database):
    insert(database, (1, b"wren"))
    with pytest.raises(RuntimeError) as raised:
        insert(database, (2, b"lark"), (1, b"heron"))
    assert "heron" not in str(raised.value)
    insert(database, (3, b"swift"))
    assert stored(database) == [(1, b"wren"), (3, b"swift")]


def test_a_read_keeps_one_view_and_holds_no_writer_up(database, connect):
    insert(database, (1, b"wren"))
    with database.read() as transaction:
        before = birds(transaction)
        insert(database, (2, b"lark"))
        insert(connect(), (3, b"swift"))
        assert birds(transaction) == before == [(1, b"wren")]
    assert len(stored(database)) == 3


def test_an_open_write_is_unseen_and_holds_no_reader_up(database, connect):
    other = connect()
    insert(database, (1, b"wren"))
    with database.write() as transaction:
        transaction.run("UPDATE birds SET name = ?", b"lark")
        assert stored(database) == stored(other) == [(1, b"wren")]
    assert stored(other) == [(1, b"lark")]


def test_writers_that_lock_a_row_each_see_the_one_before(database, connect):
    insert(database, (0, b"lock"))

    def append(database):
        with database.write() as transaction:
            transaction.run("UPDATE birds SET name = name WHERE id = 0")
            ((last,),) = transaction.run("SELECT MAX(id) FROM birds")
            transaction.run(INSERT, last + 1, b"wren")

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(append, [database, connect()] * 30, timeout=PATIENCE_SECONDS))
    assert [id for id, _ in stored(database)] == list(range(61))


def test_of_writers_that_look_for_a_table_together_one_creates_it(connect):
    def create(database):
        with database.write() as transaction:
            if missing := not database.has_table(transaction, "nests"):
                transaction.run("CREATE TABLE nests (id BIGINT)")
        return missing

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(create, [connect() for _ in range(4)])) == 1


def test_a_stream_gives_every_row_while_other_statements_run(database):
    rows = [(id, b"%d" % id) for id in range(105)]
    insert(database, *rows)
    with database.read() as transaction:
        ids = transaction.stream("SELECT id FROM birds WHERE id >= ? ORDER BY id", 5)
        assert [transaction.run("SELECT * FROM birds WHERE id = ?", id)[0] for (id,) in ids] == rows[5:]


@pytest.mark.parametrize("count", [0, 1, 70_000])
def test_a_list_may_have_more_values_than_a_statement(database, count):
    insert(database, (0, b"wren"), (1, b"lark"), (69_999, b"wren"))
    with database.read() as transaction:
        sql = "SELECT id FROM birds WHERE name = ? AND id IN (...)"
        found = sorted(run_in(transaction, sql, b"wren", among=range(count)))
    assert found == [(id,) for id in (0, 69_999) if id < count]


@pytest.mark.parametrize("rewrite_up_to", [0, float("inf")])
def test_a_scrub_of_an_idle_database_finishes_and_keeps_the_live_rows(database, rewrite_up_to):
    insert(database, (1, b"wren"), (2, b"lark"))
    with database.write() as transaction:
        transaction.run("DELETE FROM birds WHERE id = ?", 1)
    assert database.scrub(rewrite_up_to=rewrite_up_to)
    assert stored(database) == [(2, b"lark")]
