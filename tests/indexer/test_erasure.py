"""Within a minute of a deletion, no file in the data directory holds the text."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from sheaf import v1
from tests.support.conversations import chat, event
from tests.support.files import holding
from tests.support.harness import Harness
from tests.support.processes import eventually
from tests.support.texts import notes

# Stemming leaves it whole, so an index's terms are found too.
SECRET = "zanzibarquux"
SENTENCE = f"The otter's den is at {SECRET}."
DOCUMENT = f"---\ntags: [{SECRET}]\nplace: {SECRET}\n---\n# {SECRET}\n\n{SENTENCE} See [[{SECRET}]].\n"


def a_document(sheaf):
    sheaf.write({"den.md": DOCUMENT, **notes(30)})
    sheaf.walk("otter den", memory_mode=v1.MEMORY_MODE_VAULT_NOTE)
    # Too long for its token, so the request is saved.
    assert sheaf.batch(SENTENCE * 30, max_docs=1).batch.has_more
    assert sheaf.call("Retrieve", query=SECRET, sources=[v1.SOURCE_MEMORY]).candidates
    return lambda: sheaf.write({"den.md": None})


def a_session(sheaf):
    sheaf.call("AppendEvents", session_id="other", events=chat(3))
    sheaf.call("AppendEvents", session_id="s", events=[event("user", SENTENCE), *chat(20)])
    sheaf.call("CompactSession", session_id="s")
    assert sheaf.call("Retrieve", query=SECRET).candidates
    return lambda: sheaf.call("DeleteSession", session_id="s")


def a_collection(sheaf):
    a_document(sheaf), a_session(sheaf)
    return lambda: sheaf.call("DeleteCollection")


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


@pytest.mark.whoosh_files
@pytest.mark.parametrize("fill", [a_document, a_session, a_collection])
def test_deleted_text_leaves_the_files_of_a_busy_server(start, tmp_path, fill):
    with start(tmp_path) as sheaf:
        delete = fill(sheaf)
        assert holding(tmp_path, SECRET)
        with kept_busy(Harness(sheaf.services, "busy")):
            delete()
            eventually(lambda: not holding(tmp_path, SECRET), 60)


@pytest.mark.sqlite_files
def test_erasure_follows_a_read_that_outlasted_the_deletion(start, tmp_path):
    with start(tmp_path) as sheaf:
        delete = a_collection(sheaf)
        with sheaf.services.engine.database.read() as transaction:
            assert transaction.run("SELECT 1 FROM contents")
            delete()
            assert holding(tmp_path, SECRET)
        eventually(lambda: not holding(tmp_path, SECRET), 60)


@pytest.mark.sqlite_files
def test_a_deletion_is_erased_though_its_server_is_killed(command):
    with command.serving() as server:
        with Harness.start(command.data_dir.parent / "caller", indexer=server.addresses["indexer"]) as sheaf:
            a_document(sheaf)()
        server.kill()
    with command.serving():
        eventually(lambda: not holding(command.data_dir, SECRET), 60)


@pytest.mark.sqlite_files
def test_a_command_erases_before_it_ends(command, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "den.md").write_text(DOCUMENT)
    (folder / "b.md").write_text("A heron.")
    command.run("index", folder)
    assert holding(command.data_dir, SECRET)
    (folder / "den.md").unlink()
    command.run("index", folder)
    assert not holding(command.data_dir, SECRET)


def remembered(sheaf):
    return sheaf.call("LoadMemory", include_note=True, max_output_chars=100_000)


def test_a_note_loses_a_deleted_sources_words_and_keeps_its_path(sheaf):
    delete = a_document(sheaf)
    assert SECRET in remembered(sheaf).note
    delete()
    memory = remembered(sheaf)
    assert SECRET not in str(memory)
    assert "- den.md (deleted)\n" in memory.note
    assert {s.path: s.freshness for s in memory.memory_packet.source_refs}["den.md"] == v1.FRESHNESS_DELETED
    assert SECRET not in str(sheaf.call("Retrieve", query=f"otter den {SECRET}").candidates)


def test_facts_from_a_changed_source_are_marked_until_it_changes_back(sheaf):
    sheaf.write({"den.md": SENTENCE, "b.md": "An otter swims."})
    sheaf.walk("otter", memory_mode=v1.MEMORY_MODE_VAULT_NOTE)
    sheaf.write({"den.md": "It has moved."})
    facts = remembered(sheaf).memory_packet.key_facts
    assert {fact.path: fact.freshness for fact in facts} == {"den.md": v1.FRESHNESS_CHANGED, "b.md": 0}
    assert "changed)" in str(sheaf.call("Retrieve", query=SECRET).candidates)
    sheaf.write({"den.md": SENTENCE})
    assert "changed" not in remembered(sheaf).note
