"""Events to and from the message lists of the OpenAI and Anthropic chat APIs."""

import json

import pytest

from sheaf.client.chat_formats import events_from, to_anthropic, to_openai
from tests.support.conversations import assert_chat_apis_accept, calling, event, result
from tests.support.harness import reason_of

OPENAI = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "Weather?", "name": "scout"},
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [
            {"id": "t1", "type": "function", "function": {"name": "look", "arguments": '{"a":1}'}}
        ],
    },
    {"role": "tool", "content": "rain", "tool_call_id": "t1"},
]
ANTHROPIC = [
    {"role": "user", "content": [{"type": "text", "text": "Weather?"}]},
    {"role": "assistant", "content": [{"type": "tool_use", "id": "t1", "name": "look", "input": {"a": 1}}]},
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "t1", "content": "rain"},
            {"type": "text", "text": "And tomorrow?"},
        ],
    },
]


def events_of(messages):
    return [converted for message in messages for converted in events_from(message)]


def test_both_styles_survive_a_round_trip():
    assert to_openai(events_of(OPENAI)) == OPENAI
    assert to_anthropic(events_of(ANTHROPIC)) == {"messages": ANTHROPIC}


def test_one_style_converts_to_the_other():
    assert to_openai(events_of(ANTHROPIC))[1:3] == OPENAI[2:]
    converted = to_anthropic(events_of(OPENAI))
    assert (converted["system"], converted["messages"][1]) == ("Be brief.", ANTHROPIC[1])


def test_blocks_that_are_not_text_are_kept_aside():
    image = {"type": "image_url", "image_url": {"url": "data:,x"}}
    (converted,) = events_from({"role": "developer", "content": [{"type": "text", "text": "See"}, image]})
    assert (converted.role, converted.content, json.loads(converted.raw_json)) == ("system", "See", [image])


@pytest.mark.parametrize(
    "messages",
    [
        [event("assistant", "I speak first.", name="안내 봇")],
        [event("system", "Greet the visitor.")],
        [event("user", "Go on."), event("assistant", "It ends in a line break.\n")],
        [one for id in ("a_2", "a", "a", "a.2") for one in (calling(id, arguments="{"), result(id, "ok"))],
    ],
    ids=["assistant first", "system alone", "trailing space", "ids that collide"],
)
def test_awkward_views_are_accepted(messages):
    assert_chat_apis_accept(messages)


@pytest.mark.parametrize(
    "message",
    [
        "text",
        {"content": "no role"},
        {"role": 3},
        {"role": "user", "content": "\ud83d"},
        {"role": "user", "content": [{"type": "text", "text": 3}]},
        {"role": "user", "create_time": "soon"},
        {"role": "assistant", "tool_calls": [{}]},
    ],
)
def test_what_is_not_a_message_is_refused(message):
    assert reason_of(events_from, message) == "INVALID_ARGUMENT"
