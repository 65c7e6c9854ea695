"""Work stops when its caller cancels or runs out of time."""

import threading

import grpc
import pytest

from sheaf import SheafError, v1
from sheaf.cancellation import raise_if_cancelled
from sheaf.internal.v1 import evidence_pb2
from sheaf.rpc.server import Listener, Server
from sheaf.v1.assembler_pb2_grpc import AssemblerServiceStub
from tests.support.processes import eventually
from tests.support.texts import notes


class EndlessGathering:
    """An indexer whose search goes on for as long as someone waits for it."""

    def __init__(self):
        self.began, self.abandoned, self.released = (threading.Event() for _ in range(3))

    def Ping(self, _request):
        return evidence_pb2.PingResponse()

    def __getattr__(self, _method):
        return self._work

    def _work(self, _request):
        self.began.set()
        try:
            while not self.released.wait(0.01):
                raise_if_cancelled()
        except SheafError:
            self.abandoned.set()
        raise SheafError("UNAVAILABLE", "no result")


@pytest.fixture
def stalled(start, tmp_path):
    indexer = EndlessGathering()
    service = evidence_pb2.DESCRIPTOR.services_by_name["EvidenceService"]
    server = Server("indexer", {service.full_name: indexer}, listener=Listener("127.0.0.1:0"))
    with (
        start(tmp_path, indexer=server.address) as sheaf,
        grpc.insecure_channel(sheaf.address("assembler")) as channel,
    ):
        yield indexer, AssemblerServiceStub(channel).CollectContext
        indexer.released.set()
    server.stop()


def test_a_deadline_reaches_the_indexer(stalled):
    indexer, collect = stalled
    stream = collect(v1.CollectContextRequest(topic="otter"), timeout=1)
    with pytest.raises(grpc.RpcError):
        next(stream)
    assert stream.code() == grpc.StatusCode.DEADLINE_EXCEEDED
    assert indexer.abandoned.wait(5)


def test_a_cancellation_reaches_the_indexer(stalled):
    indexer, collect = stalled
    stream = collect(v1.CollectContextRequest(topic="otter"))
    assert indexer.began.wait(5)
    stream.cancel()
    assert indexer.abandoned.wait(5)


def test_a_cancelled_stream_is_not_walked_to_its_end(start, tmp_path, redis_server):
    with start(tmp_path, redis_url=redis_server.url) as sheaf:
        sheaf.write(notes(1000, paragraphs=0))
        stream = sheaf.stream("otter", max_docs=1)
        first = next(stream)
        stream.close()
        sizes = []
        eventually(lambda: sizes.append(redis_server.client.dbsize()) or sizes[-10:] == sizes[-1:] * 10)
        assert sizes[-1] < 1000
        assert sheaf.after(first).batch.start_cursor == 1
