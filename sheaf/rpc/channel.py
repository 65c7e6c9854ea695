"""The calling end of a connection."""

from __future__ import annotations

import random
import time
from collections.abc import Generator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import grpc
from google.protobuf.message import Message

from sheaf.cancellation import blocked, raise_if_cancelled
from sheaf.errors import Reason, SheafError
from sheaf.rpc import backpressure, method_policy
from sheaf.rpc.auth import DELEGATION_HEADER
from sheaf.rpc.call_context import REQUEST_ID, current_call, delegating_caller, seconds_left
from sheaf.rpc.status import from_rpc_error
from sheaf.telemetry import metrics, traces

if TYPE_CHECKING:
    from sheaf.rpc.in_process import InProcessServer
    from sheaf.rpc.tls import Tls

Reply = TypeVar("Reply", bound=Message)
Headers = Sequence[tuple[str, str]]

_PAUSES_SECONDS = (0.05, 0.15, 0.4)
_OPTIONS: tuple[tuple[str, int | str], ...] = (
    # The indexer's internal replies may carry a whole document.
    ("grpc.max_receive_message_length", 64 << 20),
    # gRPC would otherwise wait up to two minutes before it notices that a server is back.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
    ("grpc.keepalive_time_ms", 20_000),
    ("grpc.use_local_subchannel_pool", 1),
    # The reading thread waits for replies itself, which saves a thread and two hand-overs a call.
    ("SingleThreadedUnaryStream", 1),
    ("grpc.lb_policy_name", "round_robin"),
    # gRPC would send even loopback calls to the web proxy that `https_proxy` names.
    ("grpc.enable_http_proxy", 0),
)


class Channel:
    """Calls every server that an address resolves to, in turn. Failures are `SheafError`s.

    A call is sent again only if repeating it is harmless. Made while serving
    a call, it takes that call's deadline, cancellation, request id and trace.
    """

    def __init__(
        self,
        address: str | InProcessServer,
        role: str,
        *,
        api_key: str = "",
        tls: Tls | None = None,
        retries: bool = True,
    ) -> None:
        self._description = f"the {role} at {address}" if isinstance(address, str) else f"the {role}"
        self._pauses = _PAUSES_SECONDS if retries else ()
        if not (api_key.isascii() and api_key.isprintable()):
            raise SheafError(Reason.INVALID_ARGUMENT, "an API key is printable ASCII")
        self._headers = (("authorization", f"Bearer {api_key}"),) if api_key else ()
        self._channel: grpc.Channel | InProcessServer
        if not isinstance(address, str):
            self._channel = address
        elif tls:
            named = (("grpc.ssl_target_name_override", tls.server_name),) if tls.server_name else ()
            self._channel = grpc.secure_channel(address, tls.for_channel(), (*_OPTIONS, *named))
        else:
            self._channel = grpc.insecure_channel(address, _OPTIONS)
        self._callables: dict[tuple[type[Message], bool, bool], Any] = {}

    def call(
        self,
        request: Message,
        reply_type: type[Reply],
        *,
        timeout: float | None = None,
        headers: Headers = (),
    ) -> Reply:
        served = current_call.get()
        method = self._callable(request, reply_type, as_stream=served is not None)
        deadline = None if timeout is None else time.monotonic() + timeout
        pauses = iter(self._pauses)
        with blocked():
            while True:
                try:
                    if served is None:
                        reply: Reply = method(request, **self._options(deadline, headers))
                    else:
                        # A stream of one reply is the same on the wire. Unlike a blocking call it can be
                        # cancelled, and unlike a future it starts no thread.
                        served.onward = onward = method(request, **self._options(deadline, headers))
                        if not served.context.is_active():
                            onward.cancel()
                        (reply,) = onward
                except grpc.RpcError as error:
                    raise_if_cancelled()
                    self._pause_or_raise(request, error, next(pauses, None))
                else:
                    return reply

    def stream(
        self,
        request: Message,
        reply_type: type[Reply],
        *,
        timeout: float | None = None,
        headers: Headers = (),
    ) -> Generator[Reply, None, None]:
        deadline = None if timeout is None else time.monotonic() + timeout
        pauses = iter(self._pauses)
        while True:
            replies = self._callable(request, reply_type, as_stream=True)(
                request, **self._options(deadline, headers)
            )
            try:
                for reply in replies:
                    pauses = iter(())  # starting again would repeat this reply
                    yield reply
                return
            except grpc.RpcError as error:
                self._pause_or_raise(request, error, next(pauses, None))
            finally:
                replies.cancel()

    def close(self) -> None:
        self._channel.close()

    def _options(self, deadline: float | None, headers: Headers) -> dict[str, Any]:
        metadata = [*self._headers, *headers]
        if caller := delegating_caller.get():
            metadata.append((DELEGATION_HEADER, caller.to_header()))
        if served := current_call.get():
            metadata.append((REQUEST_ID, served.request_id))
            if served.permit and (share := served.permit.admission.shed.now):
                metadata.append((backpressure.HEADER, f"{share:.2f}"))
            metadata += traces.onward_headers(served.span) if served.span else ()
        timeout = seconds_left() if deadline is None else max(deadline - time.monotonic(), 0)
        return {"timeout": timeout, "metadata": metadata}

    def _callable(self, request: Message, reply_type: type[Reply], *, as_stream: bool) -> Any:
        kind, delegated = type(request), delegating_caller.get() is not None
        if (key := (kind, as_stream, delegated)) not in self._callables:
            make = self._channel.unary_stream if as_stream else self._channel.unary_unary
            path = method_policy.method_path(method_policy.method_of(kind))
            path = method_policy.DELEGATED + path[1:] if delegated else path
            self._callables[key] = make(path, kind.SerializeToString, reply_type.FromString)
        return self._callables[key]

    def _pause_or_raise(self, request: Message, rpc_error: grpc.RpcError, pause: float | None) -> None:
        error = self._explained(rpc_error)
        # Only the outermost caller repeats a call that was shed, or overload would multiply at each hop.
        passing = error.reason == Reason.UNAVAILABLE or (
            error.reason == Reason.OVERLOADED and not current_call.get()
        )
        # These are shed only before any of the call is done.
        gave_way = (
            error.reason == Reason.OVERLOADED and method_policy.name_of(request) in method_policy.SHED_ALONG
        )
        if pause is None or not (passing and (gave_way or method_policy.is_repeatable(request))):
            raise error from None
        metrics.RETRIES.record(1, method_policy.name_of(request))
        time.sleep(pause * random.SystemRandom().uniform(0.8, 1.2))

    def _explained(self, rpc_error: grpc.RpcError) -> SheafError:
        error = from_rpc_error(rpc_error)
        from_grpc = not rpc_error.trailing_metadata()
        if current_call.get() and error.reason in (Reason.UNAUTHENTICATED, Reason.PERMISSION_DENIED):
            return SheafError(
                Reason.UNAVAILABLE, f"{self._description} refuses this service; give both one --service-key"
            )
        if from_grpc and error.code == grpc.StatusCode.UNIMPLEMENTED and delegating_caller.get():
            return SheafError(
                Reason.PERMISSION_DENIED, f"{self._description} is too old to check this caller; upgrade it"
            )
        # A server that is stopping cancels the calls that it has not begun.
        if from_grpc and error.reason in (Reason.UNAVAILABLE, "CANCELLED"):
            return SheafError(Reason.UNAVAILABLE, f"cannot reach {self._description}: {error.message}")
        if from_grpc and error.code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            if "larger than max" in error.message:
                return SheafError(Reason.LIMIT_EXCEEDED, "the request is larger than 32 MiB; send several")
            return SheafError(Reason.OVERLOADED, f"{self._description} has too many calls; try again shortly")
        return error
