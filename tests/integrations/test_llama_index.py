"""The adapter for LlamaIndex, in its real agent loop."""

import asyncio
import itertools

import pytest
from llama_index.core.agent.workflow import FunctionAgent
from llama_index.core.base.llms.types import ImageBlock, TextBlock, ThinkingBlock, ToolCallBlock
from llama_index.core.chat_engine import ContextChatEngine
from llama_index.core.llms import ChatMessage
from llama_index.core.llms.mock import MockFunctionCallingLLM

from sheaf.integrations.llama_index import SheafMemory, SheafRetriever
from tests.client.test_messages import PNG
from tests.integrations import scenario

pytestmark = pytest.mark.filterwarnings("ignore::pydantic.PydanticDeprecationWarning")


def model_calling(name, arguments, seen):
    ids = itertools.count()

    def respond(messages, **_):
        seen.append(list(messages))
        if messages[-1].role == "tool" or not name:
            return ChatMessage(role="assistant", content=messages[-1].content[:400])
        call = ToolCallBlock(tool_call_id=f"c{next(ids)}", tool_name=name, tool_kwargs=arguments)
        return ChatMessage(role="assistant", blocks=[call])

    return MockFunctionCallingLLM(response_generator=respond, is_chat_model=True)


def test_the_retriever_scores_its_nodes(client):
    client.write({"a.md": "An otter.", "b.md": "An otter and a heron."})
    nodes = asyncio.run(SheafRetriever(client).aretrieve("otter heron"))
    assert [(node.metadata["source"], node.score) for node in nodes] == [("b.md", 1), ("a.md", 0.5)]


def test_the_memory_bounds_what_each_run_starts_from_and_logs_each_message_once(client):
    seen, memory = [], SheafMemory(client.session("chat"), max_tokens=scenario.MAX_TOKENS)
    agent = FunctionAgent(llm=model_calling("build_log", {}, seen), tools=[scenario.build_log])

    async def talk():
        for question in scenario.QUESTIONS:
            await agent.run(question, memory=memory)

    asyncio.run(talk())
    scenario.assert_bounded(
        ["\n".join(message.content or "" for message in messages) for messages in seen[::2]]
    )
    scenario.assert_logged_once(client.session("chat"))
    assert memory.get_all()[2].content == scenario.build_log()


def test_a_chat_engine_takes_both(client):
    client.write({"a.md": "Otters live in holts."})
    seen, memory = [], SheafMemory(client.session("chat"))
    engine = ContextChatEngine.from_defaults(
        SheafRetriever(client), memory=memory, llm=model_calling("", {}, seen)
    )
    for question in ("Otters.", "Where do otters live?"):
        engine.chat(question)
    assert "holts" in seen[-1][0].content
    assert [message.content for message in seen[-1][1:]] == ["Otters.", "Otters.", "Where do otters live?"]


def test_the_memory_gives_back_what_it_got_and_can_be_replaced(client):
    memory = SheafMemory(client.session("chat"))
    thought = ThinkingBlock(content="Look.", additional_information={"signature": "s"})
    given = [
        ChatMessage(
            role="user",
            blocks=[TextBlock(text="This?"), ImageBlock(image=PNG.encode(), image_mimetype="image/png")],
        ),
        ChatMessage(
            role="assistant",
            blocks=[thought, ToolCallBlock(tool_call_id="c", tool_name="look", tool_kwargs={"a": 1})],
        ),
        ChatMessage(role="tool", content="An otter.", additional_kwargs={"tool_call_id": "c"}),
    ]
    assert memory.get() == memory.get_all() == []
    memory.put(given[0])
    client.session("chat").update(max_tokens=900)
    memory.set(given)
    assert memory.get() == memory.get_all() == given
    assert client.session("chat").describe().max_tokens == 900
    memory.set(given[:1])
    assert memory.get_all() == given[:1]


def test_setting_its_own_view_loses_nothing(client):
    memory = SheafMemory(client.session("chat"), max_tokens=100)
    memory.put_messages([ChatMessage(content=question) for question in scenario.QUESTIONS])
    memory.set([*memory.get(), ChatMessage(content="More.")])
    assert [message.content for message in memory.get_all()] == [*scenario.QUESTIONS, "More."]


def test_the_manuals_example_runs(run_example):
    assert "every 90 days" in run_example(
        "llama_index", model_calling("look_up", {"input": "rotate keys"}, [])
    )
