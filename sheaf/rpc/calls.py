"""The call that this thread is serving, for the code below a servicer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, TypeVar

import grpc

from sheaf.errors import SheafError
from sheaf.rpc import methods
from sheaf.rpc.access import NOBODY, Caller
from sheaf.rpc.gate import Ticket

Item = TypeVar("Item")

REQUEST_ID = "x-request-id"
# With no deadline, gRPC reports some centuries.
_NO_DEADLINE_SECONDS = 1e8


@dataclass(slots=True)
class Call:
    context: grpc.ServicerContext
    request_id: str
    span: Any = None
    caller: Caller | None = None
    ticket: Ticket | None = None
    # The call that this one is waiting for.
    onward: grpc.RpcContext | None = None

    def cancel_onward(self) -> None:
        if onward := self.onward:
            onward.cancel()


current_call: ContextVar[Call | None] = ContextVar("current_call", default=None)
delegating_caller: ContextVar[Caller | None] = ContextVar("delegating_caller", default=None)


@contextmanager
def on_behalf_of(caller: Caller) -> Iterator[None]:
    """Calls made inside are checked by their server as `caller`'s, as well as by the key that they carry."""
    token = delegating_caller.set(None if caller.is_service else caller)
    try:
        yield
    finally:
        delegating_caller.reset(token)


def current_caller() -> Caller:
    call = current_call.get()
    return call.caller if call and call.caller else NOBODY


def seconds_left() -> float | None:
    call = current_call.get()
    left = call.context.time_remaining() if call else None
    return None if left is None or left > _NO_DEADLINE_SECONDS else left


def stop_if_abandoned() -> None:
    """Ends long work whose caller has cancelled or run out of time."""
    call = current_call.get()
    if call and not call.context.is_active():
        code = grpc.StatusCode.DEADLINE_EXCEEDED if seconds_left() == 0 else grpc.StatusCode.CANCELLED
        raise SheafError(code.name, "the caller is no longer waiting", code=code)


def give_way() -> None:
    """For each step of long work that holds no lock: stops if abandoned, and lets other collections' calls by."""
    call = current_call.get()
    if call and call.ticket:
        call.ticket.give_way()
    stop_if_abandoned()


def server_is_shared() -> bool:
    """Whether the server of this call has lately had calls of more than one collection."""
    call = current_call.get()
    return bool(call and call.ticket and call.ticket.gate.is_shared)


def giving_way(items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        give_way()
        yield item


def admit_resumed(request: Any) -> None:
    """For the request that a token stands for. A token grants no access, nor a place outside its collection's."""
    current_caller().check(request)
    call = current_call.get()
    if call and (ticket := call.ticket) and not ticket.collection:
        with waiting():
            ticket.assign(methods.collection_of(request), methods.writes(request))


@contextmanager
def waiting() -> Iterator[None]:
    """Lets another call work while this one waits for a different process."""
    call = current_call.get()
    ticket = call.ticket if call else None
    if ticket:
        ticket.give_turn()
    try:
        yield
    finally:
        if ticket:
            ticket.take_turn()
