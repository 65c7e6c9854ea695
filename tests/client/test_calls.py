"""The blocking and the asyncio client, over loopback."""

import asyncio
import threading
from datetime import date

import pytest

import sheaf_app
from sheaf import AsyncClient, AsyncSession, Client, Session, SheafError, v1
from sheaf.contract.file_formats import MAX_TEXT_BYTES
from tests.support.harness import error_of, reason_of
from tests.support.measures import content_of, paths_of
from tests.support.probes import writes_held
from tests.support.texts import notes


def test_a_walk_equals_the_stream_and_may_be_stopped_and_resumed(client, sheaf):
    client.write(notes(7))
    walk = list(client.collect("otter", max_docs=2))
    assert list(map(content_of, walk)) == list(map(content_of, sheaf.walk("otter", max_docs=2)))
    start = list(client.collect("otter", max_docs=2, max_batches=2))
    rest = client.collect(continuation_token=start[-1].batch.continuation_token)
    assert len(start) == 2
    assert paths_of([*start, *rest]) == paths_of(walk)


def test_a_walk_goes_on_when_its_server_is_killed_and_started_again(command):
    with (
        command.serving() as first,
        Client(first.addresses["assembler"], indexer=first.addresses["indexer"]) as client,
    ):
        client.write(notes(9))
        walk = client.collect("otter", max_docs=2)
        batches = [next(walk), next(walk)]
        first.kill()
        first.wait()
        # It asks while nothing listens.
        reader = threading.Thread(target=batches.extend, args=(walk,))
        reader.start()
        with command.serving("--assembler-port", first.addresses["assembler"].rpartition(":")[2]):
            reader.join()
        assert sorted(paths_of(batches)) == list(notes(9))
        assert reason_of(next, client.collect("otter")) == "UNAVAILABLE"


def test_writes_pass_the_limits_of_one_request_and_keep_their_order(client):
    documents = {f"{number}.txt": "otter" for number in range(1100)}
    # Binary, so that they are sent but cost no indexing. Together they pass 32 MiB.
    binary = {f"{number}.bin": bytes(7 << 20) for number in range(5)}
    rejected = {"huge.md": bytes(5 * MAX_TEXT_BYTES), "../out.md": "otter", **binary}
    results = client.write(pair for pair in (rejected | documents).items())
    assert [result.path for result in results] == [*rejected, *documents]
    assert [result.path for result in results if result.outcome == v1.OUTCOME_REJECTED] == list(rejected)
    assert [result.outcome for result in client.delete("0.txt", "1.txt")] == [v1.OUTCOME_DELETED] * 2
    assert client.find("otter").matched_total == 1098


def test_metadata_goes_to_each_write_under_its_own(client):
    own = v1.DocumentWrite(path="b.md", content=b"otter", metadata={"team": "blue"})
    client.write([("a.md", "otter"), own], metadata={"team": "red", "year": "2026"})
    wanted = [{"team": "red"}, {"team": "blue", "year": "2026"}]
    found = [client.find("otter", filter={"fields": fields}).candidates for fields in wanted]
    assert [[candidate.path for candidate in some] for some in found] == [["a.md"], ["b.md"]]


def test_each_read_takes_plain_words_dates_and_its_own_cursor(client):
    client.write({"a.md": "---\ntags: [river]\n---\nAn otter. [[gone]]\n", "b.md": "Another otter.\n"})
    river = {"tags": ["river"], "modified_after": date(2020, 1, 1)}
    assert paths_of(client.collect("otter", filter=river, memory_mode="both")) == ["a.md"]
    assert client.load_memory().topic == "otter"
    assert client.read("a.md", start_line=4).content == "An otter. [[gone]]\n"
    cursor = client.search("OTTER", max_results=1).page.next_cursor
    assert [match.path for match in client.search(cursor=cursor).matches] == ["b.md"]
    assert len(client.status(view="documents", filter=v1.Filter(tags=["river"])).documents) == 1
    assert [issue.path for issue in client.validate().issues] == ["a.md"]
    (candidate,) = client.retrieve("another", sources=["documents"]).candidates
    assert client.call(candidate.reread).content == "Another otter.\n"


def test_errors_carry_their_reason_and_a_minimum_that_works(client):
    assert reason_of(client.status) == "COLLECTION_NOT_FOUND"
    client.write(notes(3))
    assert reason_of(client.read, "gone.md") == "DOCUMENT_NOT_FOUND"
    assert reason_of(next, client.collect()) == "TOPIC_REQUIRED"
    assert "structured, prompt" in error_of(next, client.collect("otter", format="text")).message
    assert "max_tokens" in error_of(next, client.collect("otter", max_token=5)).message
    small = error_of(next, client.collect("otter", max_tokens=5))
    assert next(client.collect("otter", max_tokens=int(small.metadata["minimum"]))).documents


@pytest.mark.parametrize(("blocking", "awaited"), [(Client, AsyncClient), (Session, AsyncSession)])
def test_the_asyncio_classes_have_every_method(blocking, awaited):
    assert {name for name in vars(blocking) if name[0] != "_"} == {
        name for name in vars(awaited) if name[0] != "_"
    }


def test_the_asyncio_client_leaves_the_loop_free_while_it_waits(connection, sheaf):
    async def use():
        async with AsyncClient(**connection) as client:
            await client.write(notes(5))
            with writes_held(sheaf.services.settings.data_path):
                held = asyncio.create_task(client.session("a").add_user("Hello"))
                batches = [batch async for batch in client.collect("otter", max_docs=2)]
                assert not held.done()
            assert await held == 1
            assert sorted(paths_of(batches)) == list(notes(5))
            with pytest.raises(SheafError, match="DOCUMENT_NOT_FOUND"):
                await client.read("gone.md")

    asyncio.run(use())


def test_an_embedded_client_outlives_a_server_on_its_data_directory(command):
    with command.serving() as server, sheaf_app.open(data_dir=command.data_dir) as client:
        client.write({"a.md": "otter"})
        server.kill()
        server.wait()
        assert [found.path for found in client.find("otter").candidates] == ["a.md"]
