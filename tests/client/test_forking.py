"""A program that calls `sheaf_app.open` and then forks."""

import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.processes import finished, write_folder

OPENING = """
import asyncio, multiprocessing, os, signal, sys, threading, warnings
import sheaf_app
from sheaf import AsyncClient, SheafError, fork_guard

warnings.simplefilter("ignore", DeprecationWarning)
notes = sheaf_app.open("notes", watch=True)

def in_a_child(work):
    if not (pid := os.fork()):
        signal.alarm(60)
        work()
        sys.exit()
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

def otters(_=None):
    return notes.find("otter").matched_total
"""


@pytest.fixture
def run(tmp_path):
    write_folder(tmp_path / "notes", {"a.md": "An otter."})

    def printed(script):
        process = subprocess.Popen(
            [sys.executable, "-u", "-c", OPENING + textwrap.dedent(script)],
            cwd=tmp_path,
            env={**os.environ, "SHEAF_DATA_DIR": "data"},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        result = finished(process)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return printed


def test_a_child_that_leaves_it_alone_ends_cleanly_and_closes_nothing_of_its_parents(run):
    assert run("print(in_a_child(lambda: None), in_a_child(notes.close), otters())") == ["0 0 1"]


def test_a_pool_of_workers_reads_through_the_client_that_it_inherits(run):
    script = """
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(otters, range(4)))
    """
    assert run(script) == ["[1, 1, 1, 1]"]


def test_a_child_opens_the_same_store_and_awaits_calls(run):
    script = """
        def awaited(client):
            print(asyncio.run(AsyncClient(client).find("otter")).matched_total)
        awaited(notes)
        print(in_a_child(lambda: awaited(sheaf_app.open("notes"))))
    """
    assert run(script) == ["1", "1", "0"]


def test_what_children_of_a_busy_parent_write_is_kept(run):
    script = """
        fork_guard._LONGEST_WAIT_SECONDS = 10
        stop = threading.Event()
        def chatter(name):
            while not stop.is_set():
                notes.session(name).add_user("An otter?")
                notes.write({f"{name}.txt": os.urandom(8).hex()})
                next(notes.collect("otter"))
        threads = [threading.Thread(target=chatter, args=(name,)) for name in "ab"]
        for thread in threads:
            thread.start()
        print({in_a_child(lambda: notes.write({f"{n}.md": "An otter."})) for n in range(12)})
        stop.set()
        for thread in threads:
            thread.join()
        print(otters())
    """
    assert run(script) == ["{0}", "13"]


def test_a_fork_does_not_wait_for_an_index_to_be_rewritten(run):
    script = """
        from sheaf_indexer.index.local.index import _NamespaceIndex
        rewriting, forked, expunge = threading.Event(), threading.Event(), _NamespaceIndex.expunge
        _NamespaceIndex.expunge = lambda index: (rewriting.set(), forked.wait(), expunge(index))
        fork_guard._LONGEST_WAIT_SECONDS = 10
        notes.write({"b.md": "An otter.", "c.md": "A heron."})
        notes.delete("c.md")
        rewriting.wait()
        print(in_a_child(lambda: (print(otters()), os._exit(0))))
        forked.set()
    """
    assert run(script) == ["2", "0"]


def test_a_child_that_outlives_its_parents_client_loses_nothing(run):
    script = """
        written, closed = os.pipe(), os.pipe()
        if not (pid := os.fork()):
            notes.write({"b.md": "An otter."})
            os.write(written[1], b".")
            os.read(closed[0], 1)
            notes.write({"c.md": "An otter."})
            os._exit(0)
        os.read(written[0], 1)
        notes.close()
        os.write(closed[1], b".")
        os.waitpid(pid, 0)
        print(sheaf_app.open(collection=notes.collection).find("otter").matched_total)
    """
    assert run(script) == ["3"]


def test_a_child_of_a_fork_that_could_not_wait_is_told_why(run):
    script = """
        def refused():
            try:
                otters()
            except SheafError as error:
                print(error.reason, "forked" in error.message)
        fork_guard._LONGEST_WAIT_SECONDS = 0.1
        with fork_guard.postponed():
            pid = os.fork()
        if not pid:
            sys.exit(refused())
        print(os.waitpid(pid, 0)[1], otters())
    """
    assert run(script) == ["STORE_UNUSABLE True", "0 1"]
