"""Makes gRPC handlers of a servicer's methods. Every call passes through `_serving`."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from sheaf.arguments import check_enums
from sheaf.errors import Reason, SheafError, set_status
from sheaf.rpc.calls import Call, current_call, stop_if_abandoned

_log = logging.getLogger(__name__)


def method_handler(method: MethodDescriptor, answer: Callable[[Any], Any]) -> grpc.RpcMethodHandler[Any, Any]:
    """`answer` takes the request and returns the reply, or an iterator of them."""
    request_type = GetMessageClass(method.input_type)

    def parse(payload: bytes) -> Message:
        try:
            request = request_type.FromString(payload)
        except DecodeError:
            problem = f"the request is not a {method.input_type.full_name} with UTF-8 strings"
            raise SheafError(Reason.INVALID_ARGUMENT, problem) from None
        check_enums(request)
        return request

    def unary(payload: bytes, context: grpc.ServicerContext) -> bytes:
        with _serving(method, context):
            reply: Message = answer(parse(payload))
            return reply.SerializeToString()
        return b""

    def streaming(payload: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
        with _serving(method, context):
            for reply in answer(parse(payload)):
                yield reply.SerializeToString()
                stop_if_abandoned()

    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(streaming)
    return grpc.unary_unary_rpc_method_handler(unary)


@contextmanager
def _serving(method: MethodDescriptor, context: grpc.ServicerContext) -> Iterator[None]:
    current_call.set(call := Call(context))
    context.add_callback(call.cancel_onward)
    try:
        stop_if_abandoned()
        yield
    except SheafError as error:
        set_status(context, error)
    except Exception:
        _log.exception("%s failed", method.name)
        set_status(context, SheafError(Reason.INTERNAL, "Sheaf failed; the server's log has the cause"))
