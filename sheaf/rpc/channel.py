"""The client side of gRPC: metadata, deadlines, retries and the translation of errors."""

from __future__ import annotations

import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeVar

import grpc
from google.protobuf.message import Message

from sheaf.cancellation import blocked, raise_if_cancelled
from sheaf.errors import Reason, SheafError
from sheaf.retry import RetryPolicy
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
    # Saves starting a thread for each call, over a third of its CPU time at this end. The option is
    # experimental, but it only affects speed, and gRPC ignores options that it does not know.
    ("SingleThreadedUnaryStream", 1),
    ("grpc.lb_policy_name", "round_robin"),
    # gRPC would send even loopback calls to the web proxy that `https_proxy` names.
    ("grpc.enable_http_proxy", 0),
)


class Channel:
    """Balances calls round-robin over the servers that an address resolves to. Failures are `SheafError`s.

    RPCs are retried here and nowhere above, and only if repeating them is harmless. A call made while
    serving another inherits its deadline, cancellation, request id and trace.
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
        retry_seconds: float = 0,
    ) -> Reply:
        """Makes a call that has one reply.

        By default it is retried three times, all within `timeout`. With `retry_seconds` it is retried for
        that long, and each attempt gets the whole `timeout`.
        """
        served = current_call.get()
        method = self._callable(request, reply_type, as_stream=served is not None)
        deadline = _deadline_in(timeout)

        def attempt() -> Reply:
            reply: Reply
            options = self._options(_deadline_in(timeout) if retry_seconds else deadline, headers)
            if served is None:
                reply = method(request, **options)
                return reply
            # A stream of one reply is the same on the wire. Unlike a blocking call it can be cancelled,
            # and unlike a future it starts no thread.
            with blocked():
                served.onward = onward = method(request, **options)
                if not served.context.is_active():
                    onward.cancel()
                (reply,) = onward
            return reply

        with self._translating_errors():
            return self._retry_policy(request, retry_seconds).run(attempt)

    def stream(
        self,
        request: Message,
        reply_type: type[Reply],
        *,
        timeout: float | None = None,
        headers: Headers = (),
    ) -> Generator[Reply, None, None]:
        """Retried only until its first reply, since starting again after that would repeat replies."""
        method = self._callable(request, reply_type, as_stream=True)
        deadline = _deadline_in(timeout)

        def attempt() -> Iterator[Reply]:
            call = method(request, **self._options(deadline, headers))
            started.callback(call.cancel)
            replies = iter(call)
            return chain(list(islice(replies, 1)), replies)

        with self._translating_errors(), ExitStack() as started:
            yield from self._retry_policy(request).run(attempt)

    def close(self) -> None:
        self._channel.close()

    def _options(self, deadline: float | None, headers: Headers) -> dict[str, Any]:
        metadata = [*self._headers, *headers]
        if caller := delegating_caller.get():
            metadata.append((DELEGATION_HEADER, caller.to_header()))
        if served := current_call.get():
            metadata.append((REQUEST_ID, served.request_id))
            if served.permit and (rate := served.permit.admission.shed_rate.value):
                metadata.append((backpressure.HEADER, f"{rate:.2f}"))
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

    def _retry_policy(self, request: Message, seconds: float = 0) -> RetryPolicy:
        """gRPC's own retry policy goes by method and status code, and this needs the request and the reason."""

        def is_retryable(error: BaseException) -> bool:
            reason = self._explained(error).reason if isinstance(error, grpc.RpcError) else None
            if reason == Reason.OVERLOADED:
                # Only the outermost caller retries a shed call, or overload would multiply at each hop.
                return not current_call.get() and method_policy.is_repeatable_after_shedding(request)
            return reason == Reason.UNAVAILABLE and method_policy.is_repeatable(request)

        def count() -> None:
            metrics.RETRIES.record(1, method_policy.name_of(request))

        return RetryPolicy(is_retryable, self._pauses, seconds, count)

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except grpc.RpcError as error:
            raise_if_cancelled()
            raise self._explained(error) from None

    def _explained(self, rpc_error: grpc.RpcError) -> SheafError:
        error = from_rpc_error(rpc_error)
        # Sheaf's handlers always send trailers, so a status without any came from gRPC itself.
        from_grpc = not rpc_error.trailing_metadata()
        if current_call.get() and error.reason in (Reason.UNAUTHENTICATED, Reason.PERMISSION_DENIED):
            return SheafError(
                Reason.UNAVAILABLE, f"{self._description} refuses this service; give both one --service-key"
            )
        if from_grpc and error.code == grpc.StatusCode.UNIMPLEMENTED and delegating_caller.get():
            return SheafError(
                Reason.PERMISSION_DENIED, f"{self._description} is too old to check this caller; upgrade it"
            )
        # A server that is shutting down cancels the calls that it has not started.
        if from_grpc and error.reason in (Reason.UNAVAILABLE, "CANCELLED"):
            return SheafError(Reason.UNAVAILABLE, f"cannot reach {self._description}: {error.message}")
        if from_grpc and error.code == grpc.StatusCode.RESOURCE_EXHAUSTED:
            if "larger than max" in error.message:
                return SheafError(Reason.LIMIT_EXCEEDED, "the request is larger than 32 MiB; send several")
            return SheafError(Reason.OVERLOADED, f"{self._description} has too many calls; try again shortly")
        return error


def _deadline_in(timeout: float | None) -> float | None:
    return None if timeout is None else time.monotonic() + timeout
