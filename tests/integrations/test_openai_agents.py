"""The adapter for the OpenAI Agents SDK, in its real agent loop."""

import asyncio
import itertools
import json

import pytest
from agents import Agent, GuardrailFunctionOutput, RunConfig, Runner, Session, function_tool, input_guardrail
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseReasoningItem

from sheaf import AsyncClient
from sheaf.integrations.openai_agents import SheafSession, sheaf_tools
from tests.client.test_messages import RESPONSES
from tests.integrations import scenario
from tests.support.provider_types import assert_responses_types


def model_calling(*calls, runs=1, shown=150):
    """In each run it makes its calls one by one, and then repeats the last result."""
    ids = itertools.count()

    def calling(name, arguments):
        id = next(ids)
        reasoning = ResponseReasoningItem(id=f"rs_{id}", type="reasoning", summary=[], encrypted_content="e")
        return [reasoning, function_call(name, arguments, call_id=f"c{id}", item_id=f"fc_{id}")]

    def answer(call):
        return [assistant_message(call.input[-1]["output"][:shown], item_id=f"msg_{next(ids)}")]

    return ScriptedModel(
        [
            step
            for _ in range(runs)
            for step in (*itertools.starmap(calling, calls), ModelStep.respond(answer))
        ]
    )


def text_of(item):
    content = item.get("content") or item.get("output") or ""
    return content if isinstance(content, str) else content[0]["text"]


@pytest.mark.parametrize(("layout", "is_streamed"), [("recall", False), ("stable", True)])
def test_the_session_bounds_every_call_and_logs_each_item_once(client, layout, is_streamed):
    model = model_calling(("build_log", {}), runs=len(scenario.QUESTIONS))
    agent = Agent("builder", model=model, tools=[function_tool(scenario.build_log)])
    session = SheafSession(AsyncClient(client).session("chat"), max_tokens=scenario.MAX_TOKENS, layout=layout)
    options = {"session": session, "run_config": RunConfig(call_model_input_filter=session.input_filter)}

    async def talk():
        for question in scenario.QUESTIONS:
            if is_streamed:
                assert [
                    event async for event in Runner.run_streamed(agent, question, **options).stream_events()
                ]
            else:
                await Runner.run(agent, question, **options)

    asyncio.run(talk())
    scenario.assert_bounded(["\n".join(map(text_of, call.input)) for call in model.calls])
    scenario.assert_logged_once(client.session("chat"), answers=2 * len(scenario.QUESTIONS))
    assert_responses_types(model.last_call.input)
    assert [item["type"] for item in model.last_call.input[-3:]] == [
        "reasoning",
        "function_call",
        "function_call_output",
    ]


def test_the_filter_leaves_alone_an_input_that_the_session_lacks(client):
    @input_guardrail
    def allow(*_):
        return GuardrailFunctionOutput(None, False)

    inner = ScriptedModel([[assistant_message("Hola")]] * 2)
    tool = Agent("translator", model=inner).as_tool("translate", "Translates.")
    model = model_calling(("translate", {"input": "Hello"}), runs=2)
    agent, session = (
        Agent("a", model=model, tools=[tool], input_guardrails=[allow]),
        SheafSession(client.session("chat")),
    )

    async def talk():
        for question in ("First.", "Second."):
            config = RunConfig(call_model_input_filter=session.input_filter)
            async for _ in Runner.run_streamed(
                agent, question, session=session, run_config=config
            ).stream_events():
                pass

    asyncio.run(talk())
    assert [text_of(call.input[-1]) for call in model.calls] == ["First.", "Hola", "Second.", "Hola"]
    assert [list(map(text_of, call.input)) for call in inner.calls] == [["Hello"]] * 2


def test_it_keeps_the_sdks_protocol(client):
    session = SheafSession(client.session("chat"))
    assert isinstance(session, Session)

    async def use():
        assert (await session.get_items(), await session.pop_item()) == ([], None)
        await session.add_items(RESPONSES)
        assert await session.get_items() == RESPONSES
        assert [await session.pop_item() for _ in range(2)] == RESPONSES[:-3:-1]
        assert await session.get_items(limit=5) == RESPONSES[1:-2]
        await session.clear_session()
        assert await session.get_items() == []

    asyncio.run(use())


def test_each_tool_answers_and_a_mistake_is_a_result(client):
    client.write({"a.md": "# Otters\n\nThey live in holts.\n"})
    chat = client.session("chat")
    calls = [
        ("collect_context", {"question": "holts"}),
        ("read", {"path": "a.md", "start_line": 3}),
        ("search", {"text": "HOLT"}),
        ("session_read", {"sequence": 1, "offset": 6}),
        ("read", {"path": "gone.md", "start_line": 1}),
    ]
    agent = Agent("reader", model=(model := model_calling(*calls)), tools=sheaf_tools(client, chat))
    asyncio.run(Runner.run(agent, "Where do otters live?", session=SheafSession(chat)))
    collected, read, searched, reopened, missing = [
        item["output"] for item in model.last_call.input if "output" in item
    ]
    assert collected.startswith("[a.md:")
    assert read == "[a.md:3-3] of 3 lines\nThey live in holts.\n"
    assert (searched, reopened) == ("[a.md:3] They live in holts.", "do otters live?")
    assert missing.startswith("DOCUMENT_NOT_FOUND")
    assert "The N of the mark" in json.dumps(agent.tools[-1].params_json_schema)


def test_the_manuals_example_runs(run_example):
    model = model_calling(("collect_context", {"question": "rotate keys"}), shown=2000)
    assert "every 90 days" in run_example("openai_agents", model)
