"""For LangChain and LangGraph: a retriever, a chat history, and middleware that bounds an agent's messages."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, Unpack

from sheaf import v1
from sheaf.client import chat_formats, options
from sheaf.client.asynchronous import off_the_loop
from sheaf.client.chat_formats import langchain as langchain_format
from sheaf.client.chat_formats.openai_chat import text_part
from sheaf.client.chat_formats.parts import has_failed
from sheaf.client.chat_formats.skeleton import as_object, filled
from sheaf.client.session import Session
from sheaf.errors import Reason, SheafError
from sheaf.integrations._handles import AnyClient, AnySession, blocking_client, needs_extra, passages
from sheaf.integrations._log import Log, event_id
from sheaf.integrations._tools import SESSION_READ, reopened

with needs_extra("langchain"):
    from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
    from langchain_core.chat_history import BaseChatMessageHistory
    from langchain_core.documents import Document
    from langchain_core.messages import (
        AnyMessage,
        BaseMessage,
        ToolMessage,
        convert_to_messages,
        messages_from_dict,
    )
    from langchain_core.retrievers import BaseRetriever
    from langchain_core.tools import StructuredTool
    from langgraph.config import get_config

__all__ = ["SheafChatMessageHistory", "SheafMiddleware", "SheafRetriever"]

_IDENTIFYING_CHARS = 200


class SheafRetriever(BaseRetriever):
    """Returns the passages of one batch, the best document's first."""

    client: AnyClient
    max_tokens: int = 2000
    # The most passages. Default: all that fit.
    k: int | None = None
    # As in `Client.collect`.
    filter: dict[str, Any] | None = None

    def _get_relevant_documents(self, query: str, *, run_manager: Any, **given: Any) -> list[Document]:
        k = given.pop("k", self.k)
        fields: Any = {"max_tokens": self.max_tokens, "filter": self.filter, **given}
        found = passages(self.client, query, fields)[:k]
        return [Document(passage.text, id=passage.id, metadata=passage.metadata) for passage in found]

    async def _aget_relevant_documents(self, query: str, *, run_manager: Any, **given: Any) -> list[Document]:
        return await off_the_loop(lambda: self._get_relevant_documents(query, run_manager=None, **given))


class SheafChatMessageHistory(BaseChatMessageHistory):
    """`messages` is the session's view, which `view` sizes as in `Session.messages`."""

    def __init__(self, session: AnySession, **view: Unpack[options.View]) -> None:
        self._log = Log(session, view)

    @property
    def messages(self) -> list[BaseMessage]:  # type: ignore[override]
        return list(_messages_of(self._log.view()))

    def add_messages(self, messages: Sequence[BaseMessage]) -> None:
        self._log.append([_without_artifact(message) for message in messages])

    def clear(self) -> None:
        self._log.clear()


class SheafMiddleware(AgentMiddleware[Any, Any, Any]):
    """Logs an agent's messages, and gives its model a view in their place. The agent's own state stays whole.

    The session is the run's `thread_id`, and its owner the `user_id` beside that, if there is one.
    """

    def __init__(self, client: AnyClient, **view: Unpack[options.View]) -> None:
        self._client, self._view = blocking_client(client), view
        page_tokens = view.get("max_tokens", 2000) // 4

        def session_read(sequence: int, offset: int = 0) -> str:
            return reopened(self._session(), sequence, offset, page_tokens)

        self.tools = [StructuredTool.from_function(session_read, description=SESSION_READ)]

    def bounded(self, messages: Sequence[BaseMessage]) -> list[AnyMessage]:
        """For a node of any graph: logs the messages of its state, and returns the view."""
        return _messages_of(self._logged(messages).view())

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(request.override(messages=self.bounded(request.messages)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        # The run's configuration is in a context variable, which `to_thread` passes on.
        return await handler(
            request.override(messages=await asyncio.to_thread(self.bounded, request.messages))
        )

    def after_agent(self, state: AgentState[Any], runtime: Any) -> None:
        self._logged(state["messages"])

    async def aafter_agent(self, state: AgentState[Any], runtime: Any) -> None:
        await asyncio.to_thread(self._logged, state["messages"])

    def _logged(self, messages: Sequence[BaseMessage]) -> Log:
        log = Log(self._session(), self._view)
        log.catch_up(list(map(_event_id, messages)), lambda place: _without_artifact(messages[place]))
        return log

    def _session(self) -> Session:
        given = get_config().get("configurable", {})
        if not (thread := given.get("thread_id")):
            problem = (
                'the run has no thread_id to name its session; pass {"configurable": {"thread_id": "…"}}'
            )
            raise SheafError(Reason.INVALID_ARGUMENT, problem)
        # An agent that a tool runs inherits the thread, but has a conversation of its own.
        tools = [task for task in given.get("checkpoint_ns", "").split("|")[:-1] if task.startswith("tools:")]
        session_id = "/".join([str(thread), *tools[-1:]])
        return self._client.session(session_id, user_id=str(given.get("user_id") or ""))


def _event_id(message: BaseMessage) -> str:
    calls = [call["id"] for call in getattr(message, "tool_calls", ())]
    calls += [message.tool_call_id] if isinstance(message, ToolMessage) else []
    return event_id((message.type, calls or message.text[:_IDENTIFYING_CHARS]), message.id or uuid.uuid4())


def _without_artifact(message: BaseMessage) -> BaseMessage:
    """An artifact is for the program alone, and may be any object."""
    return message.model_copy(update={"artifact": None}) if isinstance(message, ToolMessage) else message


def _messages_of(view: list[v1.Event]) -> list[AnyMessage]:
    messages: list[Any] = []
    for event in view:
        if (own := filled(event, langchain_format.FORMAT, text_part)) is not None:
            messages += messages_from_dict([{"type": data["type"], "data": data} for data in own])
            continue
        for entry in chat_formats.to_openai([event]):
            calls = [
                {"id": call.id, "name": call.name, "args": as_object(call.arguments)}
                for call in event.tool_calls
            ]
            status = {"status": "error"} if has_failed(event) else {}
            messages += convert_to_messages([entry | status | ({"tool_calls": calls} if calls else {})])
    return messages
