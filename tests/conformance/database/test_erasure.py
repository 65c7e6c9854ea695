"""Deleted text leaves the data directory, by way of the list of erasures in the store."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from sheaf_indexer.index.local.term_dictionary import key_of
from sheaf_indexer.store.schema import COLLECTION_TABLES
from tests.support.erasable import (
    SECRET,
    a_collection,
    a_document,
    a_fact,
    a_session,
    a_user,
    an_event,
    an_event_with_a_fact,
)
from tests.support.files import holding
from tests.support.harness import Harness
from tests.support.processes import eventually
from tests.support.texts import notes


def tables_holding(sheaf):
    """A user's text is in no file of a data directory whose store is PostgreSQL. Their terms are there as hashes."""
    marks = (SECRET.encode(), key_of(SECRET).to_bytes(8, "little")[4:])
    with sheaf.services.engine.database.read() as transaction:
        return [
            table
            for table in COLLECTION_TABLES
            for row in transaction.run(f"SELECT * FROM {table}")
            if any(
                isinstance(value, bytes) and mark in value
                for value in row
                for mark in marks[: 1 + (table == "user_terms")]
            )
        ]


@contextmanager
def kept_busy(sheaf):
    stop = threading.Event()

    def repeat(work):
        for number in count():
            work(number)
            if stop.is_set():
                return

    sheaf.write(notes(20))
    works = [
        lambda n: sheaf.write({f"{n % 50}.md": f"An otter, {n}."}),
        *[lambda _: sheaf.batch("otter")] * 2,
    ]
    with ThreadPoolExecutor(len(works)) as pool:
        running = [pool.submit(repeat, work) for work in works]
        try:
            yield
        finally:
            stop.set()
    for each in running:
        each.result()


@pytest.mark.parametrize(
    "fill", [a_document, a_session, a_collection, an_event, an_event_with_a_fact, a_fact, a_user]
)
def test_deleted_text_leaves_the_files_of_a_busy_server(start, tmp_path, fill):
    with start(tmp_path) as sheaf:
        delete = fill(sheaf)
        assert holding(tmp_path, SECRET) + tables_holding(sheaf)
        with kept_busy(Harness(sheaf.services, "busy")):
            delete()
            eventually(lambda: not holding(tmp_path, SECRET) + tables_holding(sheaf), 60)
