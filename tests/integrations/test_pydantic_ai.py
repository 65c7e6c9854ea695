"""The adapter for Pydantic AI, in its real agent loop."""

import asyncio
import base64

import pytest
from pydantic_ai import Agent, BinaryImage, ModelRetry
from pydantic_ai import messages as ai
from pydantic_ai.capabilities import ProcessHistory
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.test import TestModel

from sheaf.integrations.pydantic_ai import sheaf_history, sheaf_tools
from tests.client.test_messages import PNG
from tests.integrations import scenario

THINKING = ai.ThinkingPart("Run it.", signature="s", provider_name="function")


def model_calling(name, arguments, seen, shown=150):
    def respond(messages, info):
        seen.append((list(messages), info.instructions))
        last = messages[-1].parts[-1]
        if isinstance(last, ai.ToolReturnPart) and last.outcome == "success":
            return ai.ModelResponse([ai.TextPart(last.content[:shown])])
        return ai.ModelResponse([THINKING, ai.ToolCallPart(name, arguments)])

    return FunctionModel(respond)


@pytest.mark.parametrize("layout", ["recall", "stable"])
def test_the_processor_bounds_every_call_and_logs_each_message_once(client, layout):
    seen, history = [], []
    bounded = ProcessHistory(
        sheaf_history(client.session("chat"), max_tokens=scenario.MAX_TOKENS, layout=layout)
    )
    model = model_calling("build_log", {}, seen)
    agent = Agent(
        model,
        tools=[scenario.build_log],
        capabilities=[bounded],
        instructions="Be brief.",
        system_prompt="Build.",
    )
    for question in scenario.QUESTIONS:
        result = asyncio.run(agent.run(question, message_history=history))
        # As a web service keeps it between requests.
        history = ai.ModelMessagesTypeAdapter.validate_json(result.all_messages_json())
    texts = [
        [getattr(part, "content", "") for message in messages for part in message.parts]
        for messages, _ in seen
    ]
    scenario.assert_bounded(list(map("\n".join, texts)))
    scenario.assert_logged_once(client.session("chat"), answers=len(scenario.QUESTIONS) - 1)
    assert {(each[0], each.count("Build.")) for each in texts} == {("Build.", 1)}
    assert {instructions for _, instructions in seen} == {"Be brief."}
    assert seen[-1][0][-2].parts[0] == THINKING
    assert scenario.QUESTIONS[-1] in str(result.new_messages())


def test_a_history_that_fits_is_what_the_model_would_get_without_sheaf(client):
    tries = iter([True, False])

    def look() -> dict:
        if next(tries):
            raise ModelRetry("Once more.")
        return {"otters": [1, 2]}

    def respond(messages, _):
        seen.append(list(messages))
        return ai.ModelResponse(
            [THINKING, ai.ToolCallPart("look", {})] if len(seen) < 3 else [ai.TextPart("Two.")]
        )

    seen, asked = [], ["How many?", BinaryImage(base64.b64decode(PNG), media_type="image/png")]
    history = asyncio.run(Agent(FunctionModel(respond), tools=[look]).run(asked)).all_messages()[:-1]
    assert asyncio.run(sheaf_history(client.session("chat"))(history)) == history


def test_a_history_made_anew_is_logged_once_and_a_system_prompt_stays_current(client):
    chat, said, seen = client.session("chat"), [], []

    def respond(messages, _):
        seen.append([part.content for message in messages for part in message.parts])
        return ai.ModelResponse([ai.TextPart(f"Answer {len(seen)}.")])

    agent = Agent(FunctionModel(respond), capabilities=[ProcessHistory(sheaf_history(chat))])
    for day, question in enumerate(("Yes.", "Yes.", "No.")):
        history = [ai.ModelRequest([ai.SystemPromptPart(f"Day {day}.")])]
        for asked, answered in zip(said[::2], said[1::2], strict=True):
            history += [
                ai.ModelRequest([ai.UserPromptPart(asked)]),
                ai.ModelResponse([ai.TextPart(answered)]),
            ]
        said += [question, asyncio.run(agent.run(question, message_history=history)).output]
    assert seen[-1] == ["Day 2.", *said[:-1]]


def test_its_own_test_model_calls_every_tool(client):
    chat = client.session("chat")
    agent = Agent(
        TestModel(), tools=sheaf_tools(client, chat), capabilities=[ProcessHistory(sheaf_history(chat))]
    )
    output = asyncio.run(agent.run("Try them.")).output
    assert all(name in output for name in ("collect_context", "read", "search", "session_read"))
    assert chat.events(roles=["tool"]).page.total == 4


def test_the_manuals_example_runs(run_example):
    model = model_calling("collect_context", {"question": "restore a backup"}, [], shown=2000)
    assert "forty minutes" in run_example("pydantic_ai", model)
