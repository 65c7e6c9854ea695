"""The call that this thread is serving, for the code below a servicer."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import grpc

from sheaf.cancellation import blocked
from sheaf.errors import SheafError
from sheaf.rpc import method_policy
from sheaf.rpc.admission import Permit
from sheaf.rpc.auth import NOBODY, Caller

REQUEST_ID = "x-request-id"
# With no deadline, gRPC reports some centuries.
_NO_DEADLINE_SECONDS = 1e8
# A batch passes a hundred checkpoints, and asking gRPC at each whether it is cancelled would slow it.
_CHECK_SECONDS = 0.0005


@dataclass(slots=True)
class Call:
    """The state of one served RPC. It implements `cancellation.Task`."""

    context: grpc.ServicerContext
    request_id: str
    span: Any = None
    caller: Caller | None = None
    permit: Permit | None = None
    # The outgoing call that this one is waiting for, which is cancelled with it.
    onward: grpc.RpcContext | None = None
    next_check: float = 0.0

    def cancel_onward(self) -> None:
        if onward := self.onward:
            onward.cancel()

    @property
    def is_contended(self) -> bool:
        return bool(self.permit and self.permit.admission.is_shared)

    @property
    def seconds_left(self) -> float | None:
        left = self.context.time_remaining()
        return None if left is None or left > _NO_DEADLINE_SECONDS else left

    def raise_if_cancelled(self) -> None:
        if not self.context.is_active():
            code = grpc.StatusCode.DEADLINE_EXCEEDED if seconds_left() == 0 else grpc.StatusCode.CANCELLED
            raise SheafError(code.name, "the caller is no longer waiting", code=code)

    def checkpoint(self) -> None:
        if self.permit:
            self.permit.checkpoint()
        if (now := time.monotonic()) >= self.next_check:
            self.raise_if_cancelled()
            self.next_check = now + _CHECK_SECONDS

    @contextmanager
    def blocked(self) -> Iterator[None]:
        if self.permit:
            self.permit.release_slot()
        try:
            yield
        finally:
            if self.permit:
                self.permit.acquire_slot()


current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)
delegating_caller: ContextVar[Caller | None] = ContextVar("delegating_caller", default=None)


@contextmanager
def on_behalf_of(caller: Caller) -> Iterator[None]:
    """Outgoing calls in this block are limited to `caller`'s rights, as well as to those of their API key."""
    token = delegating_caller.set(None if caller.is_service else caller)
    try:
        yield
    finally:
        delegating_caller.reset(token)


def current_caller() -> Caller:
    call = current_call.get()
    return call.caller if call and call.caller else NOBODY


def seconds_left() -> float | None:
    return call.seconds_left if (call := current_call.get()) else None


def admit_resumed(request: Any) -> None:
    """Authorises the request decoded from a token, and counts the call against that request's collection."""
    current_caller().check(request)
    call = current_call.get()
    if call and (permit := call.permit) and not permit.collection:
        with blocked():
            permit.assign(method_policy.collection_of(request), method_policy.writes(request))
