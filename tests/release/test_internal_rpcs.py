"""An assembler and an indexer of adjacent releases work together. Names may change, but not the wire."""

import grpc
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool

from sheaf.rpc.method_policy import method_path, served_paths
from tests.release.recorded import RELEASE


def released_methods():
    pool, files = descriptor_pool.DescriptorPool(), (RELEASE / "protos.binpb").read_bytes()
    for file in descriptor_pb2.FileDescriptorSet.FromString(files).file:
        pool.Add(file)
        if ".internal." in file.package:
            for service in pool.FindFileByName(file.name).services_by_name.values():
                yield from service.methods


def wire_shape(message):
    for field in message.fields:
        yield field.number, field.type, field.is_repeated
        if field.message_type:
            yield from ((field.number, *inner) for inner in wire_shape(field.message_type))


def test_each_internal_rpc_of_the_release_is_called_and_served_as_it_was(sheaf):
    methods = list(released_methods())
    assert {"FindLeads", "Gather"} <= {method.name for method in methods}
    for old in methods:
        path = f"/{old.containing_service.full_name}/{old.name}"
        service = descriptor_pool.Default().FindServiceByName(old.containing_service.full_name)
        (new,) = [method for method in service.methods if method_path(method) == path]
        assert set(wire_shape(old.input_type)) <= set(wire_shape(new.input_type)), path
        assert set(wire_shape(old.output_type)) <= set(wire_shape(new.output_type)), path
        with grpc.insecure_channel(sheaf.address("indexer")) as channel:
            for served in served_paths(new):
                # Only a method that is served can find fault with its request.
                with pytest.raises(grpc.RpcError) as refusal:
                    channel.unary_unary(served)(b"\xff")
                assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
