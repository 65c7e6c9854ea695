"""The calling end of a connection."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any, TypeVar

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from sheaf.errors import Reason, SheafError, from_rpc_error
from sheaf.rpc.calls import current_call, seconds_left, stop_if_abandoned
from sheaf.v1 import assembler_pb2, indexer_pb2, session_pb2

Reply = TypeVar("Reply", bound=Message)

_OPTIONS = (
    # The indexer's internal replies may carry a whole document.
    ("grpc.max_receive_message_length", 64 << 20),
    # gRPC would otherwise wait up to two minutes before it notices that a server is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.use_local_subchannel_pool", 1),
    # gRPC would send even loopback calls to the web proxy that `https_proxy` names.
    ("grpc.enable_http_proxy", 0),
)


def method_of(request_type: type[Message]) -> Any:
    """Each RPC has a request message of its own, so the message names the RPC."""
    wanted = request_type.DESCRIPTOR
    services = [*wanted.file.services_by_name.values(), *public_services()]
    return next(method for service in services for method in service.methods if method.input_type is wanted)


def public_services() -> list[Any]:
    return [
        service
        for module in (indexer_pb2, assembler_pb2, session_pb2)
        for service in module.DESCRIPTOR.services_by_name.values()
    ]


def method_path(method: MethodDescriptor) -> str:
    return f"/{method.containing_service.full_name}/{method.name}"


class Link:
    """Calls one server. Failures are `SheafError`s, and a served call's deadline is passed on."""

    def __init__(self, address: str, role: str) -> None:
        self._description = f"the {role} at {address}"
        self._channel = grpc.insecure_channel(address, _OPTIONS)
        self._callables: dict[type[Message], Any] = {}

    def call(self, request: Message, reply_type: type[Reply]) -> Reply:
        method, served = self._callable(request, reply_type), current_call.get()
        try:
            if served is None:
                reply: Reply = method(request)
            else:
                served.onward = onward = method.future(request, timeout=seconds_left())
                stop_if_abandoned()
                reply = onward.result()
        except grpc.FutureCancelledError:
            raise SheafError("CANCELLED", "the caller has gone", code=grpc.StatusCode.CANCELLED) from None
        except grpc.RpcError as error:
            raise self._explained(error) from None
        return reply

    def stream(self, request: Message, reply_type: type[Reply]) -> Generator[Reply, None, None]:
        replies = self._callable(request, reply_type)(request, timeout=seconds_left())
        try:
            yield from replies
        except grpc.RpcError as error:
            raise self._explained(error) from None
        finally:
            replies.cancel()

    def close(self) -> None:
        self._channel.close()

    def _callable(self, request: Message, reply_type: type[Reply]) -> Any:
        kind = type(request)
        if kind not in self._callables:
            method = method_of(kind)
            make = self._channel.unary_stream if method.server_streaming else self._channel.unary_unary
            self._callables[kind] = make(method_path(method), kind.SerializeToString, reply_type.FromString)
        return self._callables[kind]

    def _explained(self, rpc_error: grpc.RpcError) -> SheafError:
        error = from_rpc_error(rpc_error)
        if error.reason == Reason.UNAVAILABLE and not rpc_error.trailing_metadata():
            return SheafError(Reason.UNAVAILABLE, f"cannot reach {self._description}: {error.message}")
        return error
