"""For the OpenAI Agents SDK: a session and tools."""

from __future__ import annotations

from functools import partial
from typing import Any, Unpack

from sheaf import v1
from sheaf.client import chat_formats, options
from sheaf.client.asynchronous import off_the_loop
from sheaf.client.chat_formats import openai_responses
from sheaf.client.chat_formats.skeleton import filled
from sheaf.integrations._handles import AnyClient, AnySession, needs_extra
from sheaf.integrations._log import Log, is_same
from sheaf.integrations._tools import functions

with needs_extra("openai-agents"):
    from agents import SessionSettings, Tool, TResponseInputItem, function_tool
    from agents.run_config import CallModelData, ModelInputData

__all__ = ["SheafSession", "sheaf_tools"]


class SheafSession:
    """Its history is the session's view, which `view` sizes as in `Session.messages`."""

    session_settings: SessionSettings | None = None

    def __init__(self, session: AnySession, **view: Unpack[options.View]) -> None:
        self.session_id, self._log = session.session_id, Log(session, view)

    async def get_items(self, limit: int | None = None) -> list[TResponseInputItem]:
        """With a limit, the newest items as they were added, since the SDK compares those with its own."""
        if limit is None:
            view: Any = chat_formats.to_responses(await off_the_loop(self._log.view))
            return list(view)
        events = await off_the_loop(lambda: self._log.events(max(limit, 0)))
        return [item for event in events for item in _items_of(event)]

    async def add_items(self, items: list[TResponseInputItem]) -> None:
        await off_the_loop(lambda: self._log.append(items))

    async def pop_item(self) -> TResponseInputItem | None:
        """Forgets the newest event."""
        for event in await off_the_loop(lambda: self._log.events(1)):
            await off_the_loop(partial(self._log.session.forget, event.sequence))
            return next(reversed(_items_of(event)), None)
        return None

    async def clear_session(self) -> None:
        await off_the_loop(self._log.clear)

    async def input_filter(self, call: CallModelData[Any]) -> ModelInputData:
        """As `RunConfig.call_model_input_filter`, it bounds every step. The SDK itself reads a history once a run."""
        given, newest = call.model_data.input, await off_the_loop(lambda: self._log.events(2))
        # The run of an agent that is a tool inherits the filter, and a streamed run may not have saved its input yet.
        is_saved = given and newest and is_same(chat_formats.events_from(given[-1])[-1], newest[-1])
        if not is_saved or len(given) < len(newest):
            return call.model_data
        return ModelInputData(await self.get_items(), call.model_data.instructions)


def sheaf_tools(
    client: AnyClient, session: AnySession | None = None, *, max_tokens: int = 1000
) -> list[Tool]:
    """`collect_context`, `read` and `search`, and with a session `session_read`. Each returns about `max_tokens`."""
    return [function_tool(function) for function in functions(client, session, max_tokens)]


def _items_of(event: v1.Event) -> list[Any]:
    return filled(event, openai_responses.FORMAT, openai_responses.text_part) or openai_responses.plain(event)
