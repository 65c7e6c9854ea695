"""What a stock gRPC client sees."""

import socket

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from google.rpc import error_details_pb2, status_pb2
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from sheaf.rpc.server import Listener, Server
from tests.support.harness import error_of


@pytest.mark.parametrize(("role", "method"), [("indexer", "WriteDocuments"), ("assembler", "CollectContext")])
def test_reflection_and_health(sheaf, role, method):
    name = f"sheaf.v1.{role.title()}Service"
    with grpc.insecure_channel(sheaf.address(role)) as channel:
        database = ProtoReflectionDescriptorDatabase(channel)
        assert not [service for service in database.get_services() if "internal" in service]
        assert name in database.get_services()
        assert method in DescriptorPool(database).FindServiceByName(name).methods_by_name
        for service in ("", name):
            reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert reply.status == reply.SERVING


@pytest.mark.parametrize(
    ("payload", "reason"), [(b"", "TOPIC_REQUIRED"), (b"\x12\x01\xff", "INVALID_ARGUMENT")]
)
def test_an_error_carries_standard_details(sheaf, payload, reason):
    with grpc.insecure_channel(sheaf.address("indexer")) as channel, pytest.raises(grpc.RpcError) as raised:
        channel.unary_unary("/sheaf.v1.IndexerService/FindCandidates")(payload)
    status = status_pb2.Status.FromString(dict(raised.value.trailing_metadata())["grpc-status-details-bin"])
    assert raised.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert error_details_pb2.ErrorInfo.FromString(status.details[0].value).reason == reason


def test_a_second_server_does_not_share_the_port(sheaf):
    assert (
        "the port is taken"
        in error_of(Server, "indexer", {}, listener=Listener(sheaf.address("indexer"))).message
    )


def test_an_assembler_names_the_indexer_that_it_cannot_reach(start, tmp_path):
    with start(tmp_path) as gone:
        address = gone.address("indexer")
    with start(tmp_path, indexer=address) as sheaf:
        error = error_of(sheaf.walk, "otter")
    assert error.code == grpc.StatusCode.UNAVAILABLE
    assert f"the indexer at {address}" in error.message


def test_loopback_calls_ignore_a_web_proxy(start, tmp_path, monkeypatch):
    # A port that is bound but not listening refuses connections.
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "")
        with start(tmp_path) as sheaf:
            sheaf.write({"a.md": "otter"})
            assert sheaf.batch("otter").batch.matched_total == 1
