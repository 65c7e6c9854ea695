"""Retries, deadlines, shedding and slow readers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

import grpc
import pytest

from sheaf import Client, SheafError, v1
from sheaf.internal import v1 as internal
from sheaf.rpc.call_context import seconds_left
from sheaf.rpc.server import Listener, Server
from sheaf.rpc.status import from_rpc_error
from sheaf.v1.assembler_pb2_grpc import AssemblerServiceStub
from tests.support.harness import error_of, reason_of
from tests.support.measures import paths_of
from tests.support.probes import await_metric, is_serving, metric, plain_channel, writes_held
from tests.support.processes import eventually


def test_only_what_is_safe_is_sent_again(stage):
    indexer, assembler = stage.apart(1, "--metrics-port", 0)
    client = stage.client(assembler)
    indexer.kill()

    def retries_of(method, **fields):
        before = metric(assembler, "sheaf_retries_total")
        assert reason_of(client.call, method, **fields) == "UNAVAILABLE"
        return metric(assembler, "sheaf_retries_total") - before

    named, unnamed = v1.Event(event_id="1", role="user", content="a"), v1.Event(role="user", content="b")
    assert retries_of("ReadDocument", path="a.md") == 3
    assert retries_of("AppendEvents", session_id="chat", events=[named]) == 3
    assert retries_of("AppendEvents", session_id="chat", events=[named, unnamed]) == 0
    assert retries_of("UpdateSession", session_id="chat", max_turns=3) == 0
    assert retries_of("DeleteSession", session_id="chat") == 0


def test_a_deadline_reaches_the_indexer(stage):
    seen = []

    class Notes:
        def GetNote(self, request):
            seen.append(seconds_left())
            return internal.GetNoteResponse()

        PutNote = GetNote

    indexer = Server("indexer", {"sheaf.internal.v1.NoteService": Notes()}, listener=Listener("127.0.0.1:0"))
    stage.callback(indexer.stop)
    assembler = stage.client(stage.serve("assembler", "--indexer", indexer.address)).assembler
    for timeout in (1000, None):
        assembler.call(v1.LoadMemoryRequest(), v1.LoadMemoryResponse, timeout=timeout)
    assert seen == [pytest.approx(1000, rel=0.1), None]


def test_a_full_server_sheds_and_stays_ready(stage):
    service = stage.serve("indexer", "--max-calls", 2, "--metrics-port", 0)
    client = stage.client(service)
    with ThreadPoolExecutor() as pool, writes_held(stage.data_dir):
        held = [pool.submit(client.write, {f"{name}.md": b"otter"}) for name in "ab"]
        await_metric(service, "sheaf_requests_in_flight", 2)
        shed = error_of(client.write, {"shed.md": b"otter"})
        assert (shed.code, shed.reason) == (grpc.StatusCode.RESOURCE_EXHAUSTED, "OVERLOADED")
        assert reason_of(stage.client(service, retries=True).write, {"shed.md": b"otter"}) == "OVERLOADED"
        assert metric(service, "sheaf_requests_total", code="RESOURCE_EXHAUSTED") == 5
        assert is_serving(service.addresses["indexer"])
    assert [write.result() for write in held] == [None, None]
    assert [path for path, _ in client.ranking("otter")] == ["a.md", "b.md"]


def test_the_python_client_waits_to_write_at_a_full_server(stage):
    service = stage.serve("indexer", "--max-calls", 1, "--metrics-port", 0)
    with Client(indexer=service.addresses["indexer"]) as client, ThreadPoolExecutor() as pool:
        with writes_held(stage.data_dir):
            writes = [pool.submit(client.write, {f"{name}.md": "otter"}) for name in "ab"]
            eventually(lambda: metric(service, "sheaf_requests_total", code="RESOURCE_EXHAUSTED") > 4)
        assert [write.result()[0].outcome for write in writes] == [v1.OUTCOME_CREATED] * 2


def test_writes_of_documents_are_shed_while_the_assembler_sheds(stage):
    indexer = stage.serve("indexer")
    upstream = ("--indexer", indexer.addresses["indexer"])
    assembler = stage.serve("assembler", *upstream, "--max-calls", 1, "--metrics-port", 0)
    client, numbers, taken = stage.client(indexer, assembler), count(), set()

    def shed_writes():
        shed = 0
        for path in (f"{next(numbers)}.md" for _ in range(10)):
            try:
                client.write({path: b"otter"})
                taken.add(path)
            except SheafError as error:
                assert error.reason == "OVERLOADED"
                shed += 1
        return shed

    def shed_writes_after_overload():
        await_metric(assembler, "sheaf_requests_in_flight", 0)
        with ThreadPoolExecutor() as pool, writes_held(stage.data_dir):
            pool.submit(client.append, "chat", str(next(numbers)), "heron")
            await_metric(assembler, "sheaf_requests_in_flight", 1)
            assert {reason_of(client.call, "ListSessions") for _ in range(200)} == {"OVERLOADED"}
        await_metric(assembler, "sheaf_requests_in_flight", 0)
        client.call("ListSessions")
        return shed_writes()

    assert shed_writes() == 0
    eventually(lambda: shed_writes_after_overload() == 9)
    eventually(lambda: shed_writes() == 0)
    await_metric(assembler, "sheaf_requests_in_flight", 0)
    assert stage.client(indexer, assembler, retries=True).stored_paths() == taken


def test_refused_requests_are_not_kept_in_memory(stage):
    service = stage.serve("indexer", "--service-key", "0123456789abcdef")
    client, before = stage.client(service), service.megabytes()
    grown = []
    for _ in range(40):
        assert reason_of(client.write, {"a.md": bytes(16_000_000)}) == "UNAUTHENTICATED"
        grown.append(service.megabytes() - before)
    # 640 MB were sent. The allocator keeps a few requests' worth for each thread that took one in.
    assert min(grown[-10:]) < 320


def test_slow_readers_starve_nobody_and_can_resume(stage):
    service = stage.serve("", "--max-calls", 3, "--metrics-port", 0)
    client = stage.client(service, retries=True)
    files = {f"{number:02}.md": b"An otter swims by the mill.\n\n" * 1500 for number in range(20)}
    client.write(files)
    request = v1.CollectContextRequest(
        scope=v1.SCOPE_ALL, max_docs=1, max_chars_per_doc=50_000, compression_mode=v1.COMPRESSION_MODE_NONE
    )
    # Without this, the client would take in megabytes that nobody has asked it for.
    with plain_channel(service.addresses["assembler"], ("grpc.http2.bdp_probe", 0)) as channel:
        streams = []

        def admitted():
            """Earlier streams may still be filling their buffers, and hold every place."""
            stream = AssemblerServiceStub(channel).CollectContext(request)
            with suppress(grpc.RpcError):
                return stream, [next(stream)]
            assert from_rpc_error(stream).reason == "OVERLOADED"
            return None

        def leave_unread(number):
            for _ in range(number):
                streams.append(eventually(admitted))
                await_metric(service, "sheaf_requests_in_flight", 0, role="assembler")

        leave_unread(64)
        assert metric(service, "sheaf_slow_readers_total") == 0
        leave_unread(5)
        eventually(lambda: metric(service, "sheaf_slow_readers_total") >= 5)
        assert client.batch(topic="otter").documents
        slowest, batches = streams[0]
        with pytest.raises(grpc.RpcError):
            batches.extend(slowest)
    batches += client.walk(continuation_token=batches[-1].batch.continuation_token)
    assert paths_of(batches) == list(files)
