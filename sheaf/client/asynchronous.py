"""The client for asyncio. Each call runs the blocking one on a thread, so the two cannot differ."""

from __future__ import annotations

import asyncio
import functools
import os
from collections.abc import AsyncGenerator, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Concatenate, ParamSpec, Self, TypeVar, Unpack

from sheaf import v1
from sheaf.client import options
from sheaf.client.blocking import Client
from sheaf.client.session import Session
from sheaf.client.user import User

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


@functools.cache
def _threads() -> ThreadPoolExecutor:
    """Separate from the event loop's small default executor, which slow calls would exhaust."""
    return ThreadPoolExecutor(64, thread_name_prefix="sheaf-client")


os.register_at_fork(after_in_child=_threads.cache_clear)


async def off_the_loop(work: Callable[[], Result]) -> Result:
    return await asyncio.get_running_loop().run_in_executor(_threads(), work)


def _awaitable(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    @functools.wraps(method)
    async def call(self: Any, /, *arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        result: Result = await off_the_loop(
            lambda: getattr(self._blocking, method.__name__)(*arguments, **keywords)
        )
        return result

    return call


class AsyncSession:
    """`Session` for asyncio."""

    def __init__(self, blocking: Session) -> None:
        self._blocking, self.session_id, self.user_id = blocking, blocking.session_id, blocking.user_id

    add_system = _awaitable(Session.add_system)
    add_user = _awaitable(Session.add_user)
    add_assistant = _awaitable(Session.add_assistant)
    add_tool = _awaitable(Session.add_tool)
    append = _awaitable(Session.append)
    messages = _awaitable(Session.messages)
    anthropic_messages = _awaitable(Session.anthropic_messages)
    responses_input = _awaitable(Session.responses_input)
    gemini_contents = _awaitable(Session.gemini_contents)
    prompt = _awaitable(Session.prompt)
    describe = _awaitable(Session.describe)
    stats = _awaitable(Session.stats)
    events = _awaitable(Session.events)
    read = _awaitable(Session.read)
    compact = _awaitable(Session.compact)
    update = _awaitable(Session.update)
    forget = _awaitable(Session.forget)
    delete = _awaitable(Session.delete)


class AsyncUser:
    """`User` for asyncio."""

    def __init__(self, blocking: User) -> None:
        self._blocking, self.user_id = blocking, blocking.user_id

    put_fact = _awaitable(User.put_fact)
    facts = _awaitable(User.facts)
    delete_fact = _awaitable(User.delete_fact)
    forget = _awaitable(User.forget)
    export = _awaitable(User.export)


class AsyncClient:
    """`Client` for asyncio. In place of an address it takes a `Client`, such as `sheaf_app.open` returns."""

    def __init__(
        self, address: str | Client = "127.0.0.1:7460", **connection: Unpack[options.Connection]
    ) -> None:
        self._blocking = address if isinstance(address, Client) else Client(address, **connection)
        self.collection = self._blocking.collection

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    close = _awaitable(Client.close)
    write = _awaitable(Client.write)
    delete = _awaitable(Client.delete)
    find = _awaitable(Client.find)
    load_memory = _awaitable(Client.load_memory)
    read = _awaitable(Client.read)
    search = _awaitable(Client.search)
    status = _awaitable(Client.status)
    validate = _awaitable(Client.validate)
    retrieve = _awaitable(Client.retrieve)
    sessions = _awaitable(Client.sessions)
    call = _awaitable(Client.call)

    async def collect(
        self, topic: str = "", **fields: Unpack[options.Collect]
    ) -> AsyncGenerator[v1.CollectContextResponse, None]:
        batches = self._blocking.collect(topic, **fields)
        while (batch := await off_the_loop(lambda: next(batches, None))) is not None:
            yield batch

    def session(self, session_id: str, *, user_id: str = "") -> AsyncSession:
        return AsyncSession(self._blocking.session(session_id, user_id=user_id))

    def user(self, user_id: str) -> AsyncUser:
        return AsyncUser(self._blocking.user(user_id))
