"""Serves the same handlers as a gRPC server does, to channels in this process and with no socket.

gRPC's own threads can crash a forked child, even one that never makes a call. So a program that embeds Sheaf
does not start them. An assembler also reaches an indexer in its own process this way, which saves a hop.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

import grpc

from sheaf import fork_guard
from sheaf.errors import Reason, SheafError
from sheaf.rpc import method_policy
from sheaf.rpc.call_context import current_call
from sheaf.rpc.handlers import Handler

_SPARE_THREADS = 8


class InProcessServer:
    """Also stands in for the `grpc.Channel`. Streams have no flow control, so ask for one batch at a time."""

    def __init__(self, role: str, handlers: Iterable[Handler], max_calls: int) -> None:
        self._handlers = {path: handler for handler in handlers for path in handler.paths}
        # Handlers run in a pool because, on the caller's thread, Ctrl-C could interrupt a write anywhere.
        self._threads = ThreadPoolExecutor(max_calls + _SPARE_THREADS, thread_name_prefix=role)

    def unary_stream(
        self, path: str, serialize: Callable[[Any], bytes], parse: Callable[[bytes], Any]
    ) -> Callable[..., _Call]:
        handler = self._handlers[path.removeprefix(method_policy.DELEGATED).removeprefix("/")]

        def start(request: Any, *, timeout: float | None, metadata: list[tuple[str, str]]) -> _Call:
            call = _Call(parse, timeout, metadata)
            serve = partial(call.serve, handler, serialize(request))
            work = partial(fork_guard.onward_context().run, serve)
            if _is_part_of_a_served_call(timeout):
                call.deferred = work
                return call
            try:
                self._threads.submit(work)
            except RuntimeError:
                raise SheafError(Reason.UNAVAILABLE, "this client is closed; open another") from None
            return call

        return start

    def unary_unary(self, *method: Any) -> Callable[..., Any]:
        start = self.unary_stream(*method)

        def call(request: Any, **options: Any) -> Any:
            (reply,) = start(request, **options)
            return reply

        return call

    def close(self) -> None:
        """Does nothing, since several channels share the server. Its owner calls `stop`."""

    def stop(self) -> None:
        self._threads.shutdown()


def _is_part_of_a_served_call(timeout: float | None) -> bool:
    """Such a call needs no thread of its own, unless it has to be given up before the served one."""
    if not (served := current_call.get()):
        return False
    return timeout is None or ((left := served.seconds_left) is not None and left <= timeout)


class _StatusError(grpc.RpcError):
    def __init__(self, code: grpc.StatusCode, details: str, trailers: Any = ()) -> None:
        self._code, self._details, self._trailers = code, details, trailers

    def code(self) -> grpc.StatusCode:
        return self._code

    def details(self) -> str:
        return self._details

    def trailing_metadata(self) -> Any:
        return self._trailers


class _Call:
    """Both ends of a call: the reply iterator for a channel, and the `ServicerContext` for a handler."""

    def __init__(
        self, parse: Callable[[bytes], Any], timeout: float | None, headers: list[tuple[str, str]]
    ) -> None:
        self._parse, self._headers = parse, headers
        self._deadline = math.inf if timeout is None else time.monotonic() + timeout
        self._replies: SimpleQueue[bytes | Exception | None] = SimpleQueue()
        self._on_cancel: list[Callable[[], None]] = []
        self._cancelled = False
        self._code, self._details, self._trailers = grpc.StatusCode.OK, "", ()
        # Serves the call on its reader's thread, once that has had the chance to arrange for its cancellation.
        self.deferred: Callable[[], None] | None = None

    def __iter__(self) -> Iterator[Any]:
        try:
            work, self.deferred = self.deferred, None
            if work:
                work()
            while (reply := self._replies.get(timeout=self.time_remaining())) is not None:
                if isinstance(reply, Exception):
                    raise reply
                yield self._parse(reply)
        except Empty:
            raise _StatusError(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded") from None
        finally:
            self.cancel()
        if self._code != grpc.StatusCode.OK:
            raise _StatusError(self._code, self._details, self._trailers)

    def serve(self, handler: Handler, payload: bytes) -> None:
        context: Any = self
        try:
            with fork_guard.postponed(), closing(handler.replies(payload, context)) as replies:
                for reply in replies:
                    self._replies.put(reply)
        except Exception as error:
            self._replies.put(error)
        self._replies.put(None)

    def cancel(self) -> None:
        self._cancelled = True
        self._replies.put(_StatusError(grpc.StatusCode.CANCELLED, "Cancelled"))
        callbacks, self._on_cancel = self._on_cancel, []
        for callback in callbacks:
            callback()

    def is_active(self) -> bool:
        return not self._cancelled and time.monotonic() < self._deadline

    def time_remaining(self) -> float | None:
        return None if self._deadline == math.inf else max(self._deadline - time.monotonic(), 0)

    def invocation_metadata(self) -> list[tuple[str, str]]:
        return self._headers

    def add_callback(self, callback: Callable[[], None]) -> None:
        self._on_cancel.append(callback)

    def set_code(self, code: grpc.StatusCode) -> None:
        self._code = code

    def set_details(self, details: str) -> None:
        self._details = details

    def set_trailing_metadata(self, trailers: Any) -> None:
        self._trailers = trailers
