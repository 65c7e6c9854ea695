"""For LlamaIndex: a retriever and a memory."""

from __future__ import annotations

from typing import Any, Unpack

from sheaf import v1
from sheaf.client import options
from sheaf.client.asynchronous import off_the_loop
from sheaf.client.chat_formats.parts import picture_url, said, spoken, text_and_parts
from sheaf.client.chat_formats.reader import ROLES, plain_data
from sheaf.client.chat_formats.skeleton import Draft, Json, as_object, filled
from sheaf.contract.events import CHAT_ROLES
from sheaf.integrations._handles import AnyClient, AnySession, needs_extra, passages
from sheaf.integrations._log import Log, is_same

with needs_extra("llama-index"):
    from llama_index.core.bridge.pydantic import PrivateAttr
    from llama_index.core.llms import ChatMessage
    from llama_index.core.memory import BaseMemory
    from llama_index.core.retrievers import BaseRetriever
    from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode

__all__ = ["SheafMemory", "SheafRetriever"]

_FORMAT = "llama_index"
_ARGUMENTS = ("tool_kwargs", "input", "args")


class SheafRetriever(BaseRetriever):
    """Returns the passages of one batch. Each scores the reciprocal of its document's rank."""

    def __init__(self, client: AnyClient, **fields: Unpack[options.Collect]) -> None:
        super().__init__()
        self._client, self._fields = client, options.Collect(max_tokens=2000) | fields

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [
            NodeWithScore(
                node=TextNode(id_=found.id, text=found.text, extra_info=found.metadata), score=1 / found.rank
            )
            for found in passages(self._client, query_bundle.query_str, self._fields)
        ]

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await off_the_loop(lambda: self._retrieve(query_bundle))


class SheafMemory(BaseMemory):
    """`get` returns the session's view, which `view` sizes as in `Session.messages`, and `get_all` its whole log."""

    _log: Log = PrivateAttr()

    def __init__(self, session: AnySession, **view: Unpack[options.View]) -> None:
        super().__init__()
        self._log = Log(session, view)

    @classmethod
    def class_name(cls) -> str:
        return "SheafMemory"

    @classmethod
    def from_defaults(cls, **kwargs: Any) -> SheafMemory:
        return cls(**kwargs)

    def get(self, input: str | None = None, **kwargs: Any) -> list[ChatMessage]:
        return _messages_of(self._log.view(input or ""))

    def get_all(self) -> list[ChatMessage]:
        return _messages_of(self._log.events())

    def put(self, message: ChatMessage) -> None:
        self.put_messages([message])

    def put_messages(self, messages: list[ChatMessage]) -> None:
        self._log.append(list(map(_event_of, messages)))

    def set(self, messages: list[ChatMessage]) -> None:
        """Deletes the session, unless the messages hold its last one: then they only add to it, as a view would."""
        events, last = list(map(_event_of, messages)), self._log.events(1)
        ends = [place + 1 for place, event in enumerate(events) if last and is_same(event, last[0])]
        if not ends:
            self.reset()
        self._log.append(events[max(ends, default=0) :])

    def reset(self) -> None:
        self._log.clear()


def _event_of(message: ChatMessage) -> v1.Event:
    dump = message.model_dump(mode="json", exclude_none=True, exclude={"additional_kwargs"})
    dump["additional_kwargs"] = more = plain_data(message.additional_kwargs)
    draft = Draft(ROLES.get(dump["role"], dump["role"]), dump, _FORMAT)
    if draft.event.role == "tool":
        draft.event.tool_call_id, draft.event.name = more.get("tool_call_id") or "", more.get("name") or ""
    for number, block in enumerate(dump["blocks"]):
        if block["block_type"] == "text":
            draft.text("blocks", number, "text")
        elif block["block_type"] == "tool_call":
            id = block.get("tool_call_id") or f"{block['tool_name']}_{number + 1}"
            draft.call(id, block["tool_name"], "blocks", number, "tool_kwargs")
        else:
            draft.block("blocks", number)
    # Some models have their calls here too, or only here.
    for number, call in enumerate(more.get("tool_calls") or ()):
        path = ("additional_kwargs", "tool_calls", number)
        if "function" in call and call.get("id"):
            draft.call(call["id"], call["function"]["name"], *path, "function", "arguments", again=True)
        elif (id := call.get("tool_id") or call.get("id")) and (
            key := next(filter(call.__contains__, _ARGUMENTS), None)
        ):
            draft.call(id, call.get("tool_name") or call["name"], *path, key, again=True)
    return draft.finished()


def _messages_of(events: list[v1.Event]) -> list[ChatMessage]:
    dumps: list[Json] = []
    for event in events:
        own = filled(event, _FORMAT, _text_block)
        dumps += _plain(event) if own is None else own
    return list(map(ChatMessage.model_validate, dumps))


def _plain(event: v1.Event) -> list[Json]:
    text, pictures = text_and_parts(event, _picture_block)
    calls = [
        {
            "block_type": "tool_call",
            "tool_call_id": call.id,
            "tool_name": call.name,
            "tool_kwargs": as_object(call.arguments),
        }
        for call in event.tool_calls
    ]
    blocks = said(spoken(event, text), _text_block) + pictures + calls
    more = {"tool_call_id": event.tool_call_id} if event.tool_call_id else {}
    return [
        {"role": CHAT_ROLES.get(event.role, event.role), "blocks": blocks, "additional_kwargs": more}
    ] * bool(blocks)


def _text_block(text: str) -> Json:
    return {"block_type": "text", "text": text}


def _picture_block(block: Json) -> Json | None:
    return {"block_type": "image", "url": url} if (url := picture_url(block)) else None
