"""Wraps a servicer's methods as gRPC handlers, with authentication, admission, validation and telemetry."""

from __future__ import annotations

import logging
import os
import random
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any

import grpc
from google.protobuf import descriptor_pool
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass

from sheaf.cancellation import current_task, raise_if_cancelled
from sheaf.contract import limits
from sheaf.contract.arguments import MAX_REQUEST_BYTES, check_enums
from sheaf.errors import Reason, SheafError
from sheaf.rpc import backpressure, method_policy
from sheaf.rpc.admission import AdmissionControl
from sheaf.rpc.auth import DELEGATION_HEADER, Caller, Keys, is_for_services
from sheaf.rpc.call_context import REQUEST_ID, Call, current_call, current_caller
from sheaf.rpc.status import set_status
from sheaf.telemetry import metrics, traces

_log = logging.getLogger(__name__)
_USABLE_ID = re.compile(r"[\w.:/=+-]{1,128}", re.ASCII)
# The global generator belongs to the program that embeds Sheaf, which may have seeded it.
_ids = random.Random()
os.register_at_fork(after_in_child=_ids.seed)


def handlers_of(
    servicers: Mapping[str, object], keys: Keys, admission: AdmissionControl
) -> Iterator[Handler]:
    """`servicers` is keyed by each service's full name."""
    for name, servicer in servicers.items():
        for method in descriptor_pool.Default().FindServiceByName(name).methods:
            yield Handler(method, getattr(servicer, method.name), keys, admission)


class Routes(grpc.GenericRpcHandler):
    def __init__(self, handlers: Iterable[Handler]) -> None:
        self._by_path = {
            prefix + path: handler
            for handler in handlers
            for path in handler.paths
            for prefix in ("/", method_policy.DELEGATED)
        }

    def service(self, details: grpc.HandlerCallDetails) -> grpc.RpcMethodHandler[Any, Any] | None:
        handler = self._by_path.get(details.method)
        return handler.for_next_call() if handler else None


class Handler:
    """`answer` takes the request and returns the reply, or an iterator of them."""

    def __init__(
        self, method: Any, answer: Callable[[Any], Any], keys: Keys, admission: AdmissionControl
    ) -> None:
        self._method, self._answer, self._keys, self._admission = method, answer, keys, admission
        self._name = method.name
        self.paths = [path[1:] for path in method_policy.served_paths(method)]
        self._request_type = GetMessageClass(method.input_type)
        self._is_for_services = is_for_services(method.containing_service)
        self._serving, self._shedding = self._server(), self._shedder()

    def for_next_call(self) -> grpc.RpcMethodHandler[Any, Any]:
        allowed = self._name not in method_policy.THROTTLED or self._admission.write_throttle.allows_next()
        return self._serving if allowed and self._admission.has_capacity else self._shedding

    def _server(self) -> grpc.RpcMethodHandler[Any, Any]:
        if self._method.server_streaming:
            return grpc.unary_stream_rpc_method_handler(self.replies)
        return grpc.unary_unary_rpc_method_handler(lambda *call: b"".join(self.replies(*call)))

    def _shedder(self) -> grpc.RpcMethodHandler[Any, Any]:
        """Shedding must be cheap. A stream-stream handler is called without waiting for the request."""
        return grpc.stream_stream_rpc_method_handler(lambda _, context: self.replies(None, context))

    def replies(self, payload: bytes | None, context: grpc.ServicerContext) -> Generator[bytes, None, None]:
        """Serves one call, and yields its serialised replies. With no `payload`, it sheds the call."""
        started, replied = time.perf_counter(), None
        headers = dict(context.invocation_metadata())
        request_id = str(headers.get(REQUEST_ID, ""))
        call = Call(
            context, request_id if _USABLE_ID.fullmatch(request_id) else f"{_ids.getrandbits(64):016x}"
        )
        call.span = traces.open_span(self.paths[0], headers, call.request_id)
        current_call.set(call)
        current_task.set(call)
        failure: SheafError | None = SheafError("CANCELLED", "", code=grpc.StatusCode.CANCELLED)
        try:
            request = self._admitted(call, payload, headers)
            assert call.permit
            if backpressure.HEADER in headers and current_caller().is_service:
                self._admission.write_throttle.follow(str(headers[backpressure.HEADER]))
            if self._method.server_streaming:
                for reply in self._answer(request):
                    replied = replied or time.perf_counter()
                    call.permit.release_slot()
                    with self._admission.awaiting_reader(call.permit, context.cancel):
                        yield reply.SerializeToString()
                    call.permit.acquire_slot()
                    raise_if_cancelled()
            else:
                yield self._answer(request).SerializeToString()
            failure = None
        except SheafError as error:
            failure = error
        except Exception:
            _log.exception("%s failed", self._name)
            failure = SheafError(
                Reason.INTERNAL, f"Sheaf failed; look for {call.request_id} in the server's log"
            )
        finally:
            if call.permit:
                call.permit.leave()
            self._finish(call, failure, (replied or time.perf_counter()) - started)
            # Its traceback holds this frame, and that cycle would keep the request in memory.
            del failure

    def _admitted(self, call: Call, payload: bytes | None, headers: Mapping[str, str | bytes]) -> Message:
        call.caller = self._keys.caller(str(headers.get("authorization", "")))
        if DELEGATION_HEADER in headers:
            call.caller = Caller.from_header(str(headers[DELEGATION_HEADER])).within(call.caller)
        call.caller.check_service(self._method.containing_service)
        if payload is None:
            raise self._admission.refuse()
        call.permit = self._admission.admit()
        if len(payload) > MAX_REQUEST_BYTES:
            raise SheafError(Reason.LIMIT_EXCEEDED, "the request is larger than 32 MiB; send several")
        if not self._is_for_services:
            limits.check_encoded(self._method.input_type, payload)
        try:
            request: Message = self._request_type.FromString(payload)
        except DecodeError:
            problem = f"the request is not a {self._method.input_type.full_name} with UTF-8 strings"
            raise SheafError(Reason.INVALID_ARGUMENT, problem) from None
        check_enums(request)
        call.caller.check(request)
        call.context.add_callback(call.cancel_onward)
        call.permit.assign(method_policy.collection_of(request), method_policy.writes(request))
        call.permit.acquire_slot()
        raise_if_cancelled()
        return request

    def _finish(self, call: Call, failure: SheafError | None, seconds: float) -> None:
        trailers = ((REQUEST_ID, call.request_id),)
        if failure:
            set_status(call.context, failure, trailers)
        else:
            call.context.set_trailing_metadata(trailers)
        code, reason = (failure.code, failure.reason) if failure else (grpc.StatusCode.OK, "")
        if self._name == "Ping" and not failure:
            return
        role = self._admission.role
        metrics.REQUESTS.record(1, role, self._name, code.name)
        metrics.REQUEST_SECONDS.record(seconds, role, self._name)
        if call.span:
            traces.close_span(call.span, code.value[0], reason)
        if _log.isEnabledFor(logging.INFO):
            fields = {"role": role, "method": self._name, "code": code.name, "ms": round(1000 * seconds, 2)}
            optional = {"reason": reason, "key": call.caller.name if call.caller else ""}
            optional["trace_id"] = f"{call.span.get_span_context().trace_id:032x}" if call.span else ""
            _log.info(
                "call", extra={"fields": fields | {name: value for name, value in optional.items() if value}}
            )
