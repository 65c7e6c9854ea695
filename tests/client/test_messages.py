"""What goes in comes back, in each provider's own form."""

import base64
import json
import random
import typing

import pytest
from anthropic import types as anthropic
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from openai.types import responses
from openai.types.chat import ChatCompletion

from sheaf.client.chat_formats.openai_responses import is_item
from sheaf_assembler.budget.tokenizers import counter
from tests.support.conversations import assert_chat_apis_accept
from tests.support.harness import error_of
from tests.support.provider_types import (
    assert_anthropic_types,
    assert_openai_types,
    assert_responses_types,
    gemini_objects,
)

PNG = base64.b64encode(random.Random(0).randbytes(600)).decode()
URL = f"data:image/png;base64,{PNG}"
ASK = {"role": "user", "content": "Weather in Paris?"}
THINKING = {"type": "thinking", "thinking": "The tool will know.", "signature": "c2ln"}
USE = {"type": "tool_use", "id": "c", "name": "weather", "input": {"city": "Paris"}}
CITATION = {
    "type": "char_location",
    "cited_text": "It rains.",
    "document_index": 0,
    "document_title": "Forecast",
    "start_char_index": 0,
    "end_char_index": 9,
}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
CALL = {"id": "c", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Paris"}'}}


def text(words, **more):
    return {"type": "text", "text": words, **more}


ANTHROPIC = [
    {
        "role": "user",
        "content": [text("Is this"), IMAGE, text("Paris?", cache_control={"type": "ephemeral"})],
    },
    {
        "role": "assistant",
        "content": [THINKING, {"type": "redacted_thinking", "data": PNG}, text("Let me see."), USE],
    },
    {
        "role": "user",
        "content": [
            {"type": "tool_result", "tool_use_id": "c", "is_error": True, "content": [text("Down."), IMAGE]}
        ],
    },
    {"role": "assistant", "content": [text("They say "), text("that it rains.", citations=[CITATION])]},
]
OPENAI = [
    {"role": "developer", "content": "Be brief."},
    {
        "role": "user",
        "name": "ana",
        "content": [{"type": "image_url", "image_url": {"url": URL}}, text("Where?")],
    },
    {
        "role": "assistant",
        "content": None,
        "tool_calls": [CALL, {"id": "d", "type": "custom", "custom": {"name": "sql", "input": "SELECT 1"}}],
    },
    {"role": "tool", "tool_call_id": "c", "content": [text("rain"), text("and wind")]},
    {"role": "tool", "tool_call_id": "d", "content": "1"},
    {"role": "assistant", "content": None, "refusal": "I cannot say."},
]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Ask twice."}]}
RESPONSES = [
    {
        "role": "user",
        "content": [
            {"type": "input_text", "text": "Where?"},
            {"type": "input_image", "image_url": URL, "detail": "low"},
        ],
    },
    REASONING | {"encrypted_content": PNG},
    {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "a",
        "name": "weather",
        "arguments": '{"city": "Paris"}',
    },
    {"type": "custom_tool_call", "id": "ct_1", "call_id": "b", "name": "sql", "input": "SELECT 1"},
    {"type": "function_call_output", "call_id": "a", "output": "rain"},
    {"type": "custom_tool_call_output", "call_id": "b", "output": "1"},
    {
        "type": "web_search_call",
        "id": "ws_1",
        "status": "completed",
        "action": {"type": "search", "query": "Paris"},
    },
    {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": [{"type": "output_text", "text": "It rains.", "annotations": []}],
    },
]
GEMINI = [
    {"role": "user", "parts": [{"text": "Where?"}, {"inline_data": {"mime_type": "image/png", "data": PNG}}]},
    {
        "role": "model",
        "parts": [
            {"text": "Two cities.", "thought": True},
            {"function_call": {"name": "weather", "args": {"city": "Paris"}}, "thought_signature": "c2ln"},
            {"function_call": {"id": "g2", "name": "weather", "args": {"city": "Seoul"}}},
        ],
    },
    {
        "role": "user",
        "parts": [
            {"function_response": {"name": "weather", "response": {"sky": "rain", "degrees": 4}}},
            {"function_response": {"name": "weather", "response": {"output": "snow"}}},
        ],
    },
    {"role": "model", "parts": [{"text": "Rain, and snow."}, {"text": "", "thought_signature": "c2ln"}]},
]
FORMS = {
    "anthropic": (ANTHROPIC, lambda session, **view: session.anthropic_messages(**view)["messages"]),
    "openai": (OPENAI, lambda session, **view: session.messages(**view)),
    "responses": (RESPONSES, lambda session, **view: session.responses_input(**view)),
    "gemini": (GEMINI, lambda session, **view: session.gemini_contents(**view)["contents"]),
}


@pytest.fixture
def session(client):
    return client.session("chat")


def assert_all_apis_accept(session, **view):
    assert_chat_apis_accept(session.prompt(**view).messages)
    assert_openai_types(session.messages(**view))
    assert_responses_types(session.responses_input(**view))
    assert_anthropic_types(session.anthropic_messages(**view))
    assert gemini_objects(session.gemini_contents(**view))


@pytest.mark.parametrize("layout", ["recall", "stable"])
@pytest.mark.parametrize("form", FORMS)
def test_a_turn_comes_back_unchanged_and_suits_every_other_api(session, form, layout):
    given, view = FORMS[form]
    for message in given:
        session.append(message)
    assert view(session, layout=layout) == given
    assert_all_apis_accept(session, layout=layout)


@pytest.mark.parametrize("form", FORMS)
def test_any_cut_of_it_suits_every_api_and_holds_the_budget(session, form):
    longer = json.dumps(FORMS[form][0])
    for words in ("rain", "will know.", "Ask twice.", "Two cities.", "Down.", "Paris"):
        longer = longer.replace(f'{words}"', f'{words}{" and so on" * 60}"')
    session.append(json.loads(longer))
    for budget in range(130, 1400, 70):
        assert session.prompt(max_tokens=budget).token_count <= budget
        assert_all_apis_accept(session, max_tokens=budget)


def test_a_picture_is_converted_for_another_provider_and_thinking_is_left_out(session):
    session.append(ANTHROPIC[:3])
    asked, called, _ = session.messages()
    assert asked["content"][-1] == {"type": "image_url", "image_url": {"url": URL}}
    assert called["content"] == "Let me see."
    assert gemini_objects(session.gemini_contents())[0].parts[1].inline_data.data == base64.b64decode(PNG)


@pytest.mark.parametrize(
    ("form", "reply"),
    [
        (
            "openai",
            {
                "role": "assistant",
                "content": "Rain.",
                "reasoning_content": "Think.",
                "mood": {"calm": [1, None]},
            },
        ),
        (
            "openai",
            {"role": "assistant", "content": [text("Rain.", tone=3), {"type": "hologram", "depth": 2}]},
        ),
        (
            "anthropic",
            {"role": "assistant", "content": [{"type": "hologram"}, text("Rain.", tone=3)], "mood": 1},
        ),
        ("responses", RESPONSES[-1] | {"mood": "calm"}),
        (
            "gemini",
            {"role": "model", "parts": [{"hologram": {"depth": 2}}, {"text": "Rain.", "tone": 3}], "mood": 1},
        ),
    ],
)
def test_a_field_that_sheaf_does_not_know_comes_back(session, form, reply):
    session.append(ASK, reply, ASK)
    assert FORMS[form][1](session)[1] == reply


@pytest.mark.parametrize(
    "carrying",
    [
        lambda words: {"content": [THINKING | {"thinking": words}, text("Rain.")]},
        lambda words: {"content": [text("Rain.", citations=[CITATION | {"cited_text": words}])]},
        lambda words: {"content": "Rain.", "reasoning_content": words},
    ],
    ids=["thinking", "citation", "field"],
)
def test_their_text_counts_against_the_budget(session, carrying):
    words = "Clouds gather over the river. " * 20
    session.append([[ASK, {"role": "assistant", **carrying(words)}] for _ in range(20)], ASK)
    for layout in ("recall", "stable"):
        view = {"max_tokens": 800, "layout": layout}
        sent = json.dumps([session.messages(**view), session.anthropic_messages(**view)])
        assert 0 < sent.count(words) * counter("o200k_base")(words) < 800


def test_thinking_outlasts_the_cut_of_a_result_and_is_never_cut_itself(session):
    thinking = THINKING | {"thinking": "The tool will know. " * 40, "signature": PNG * 60}
    failed = {"type": "tool_result", "tool_use_id": "c", "is_error": True, "content": "gust\n" * 9000}
    session.append(
        ASK, {"role": "assistant", "content": [thinking, USE]}, {"role": "user", "content": [failed]}
    )
    _, called, answered = session.anthropic_messages(max_tokens=400)["messages"]
    assert called["content"] == [thinking, USE]
    assert answered["content"][0]["is_error"]
    assert "[cut: ReadEvent 3]" in answered["content"][0]["content"]
    assert session.anthropic_messages(max_tokens=150)["messages"][1]["content"] == [USE]
    assert "PROTECTED_CUT" in session.prompt(max_tokens=150).pressure.reasons


def test_a_reasoning_item_and_its_call_stay_or_go_together(session):
    session.append(ASK)
    for n in range(30):
        call = {
            "type": "function_call",
            "id": f"fc_{n}",
            "call_id": f"c{n}",
            "name": "look",
            "arguments": "{}",
        }
        session.append(
            REASONING | {"id": f"rs_{n}"},
            call,
            {"type": "function_call_output", "call_id": f"c{n}", "output": "no"},
        )
    for layout in ("recall", "stable"):
        for budget in range(200, 300, 9):
            ids = [
                item["id"]
                for item in session.responses_input(max_tokens=budget, layout=layout)
                if "id" in item
            ]
            assert ids[-1] == "fc_29"
            assert [id.replace("rs", "fc") for id in ids[::2]] == ids[1::2]


@pytest.mark.parametrize("layout", ["recall", "stable"])
def test_a_large_picture_is_returned_in_its_turn_and_is_a_placeholder_after(session, layout):
    url = "data:image/png;base64," + base64.b64encode(random.Random(0).randbytes(1_200_000)).decode()
    asked = {
        "role": "user",
        "content": [text("What is this?"), {"type": "image_url", "image_url": {"url": url}}],
    }
    session.append(asked)
    assert session.messages(layout=layout) == [asked]
    assert session.prompt(layout=layout).ByteSize() < 1000
    session.append({"role": "assistant", "content": "An otter."}, ASK)
    assert session.messages(layout=layout)[0]["content"] == [text("What is this?"), text("[image_url]")]


def test_picture_tokens_are_charged_for_each_picture_that_is_returned(session):
    session.append([[ASK, {"role": "assistant", "content": "Rain again."}] for _ in range(80)], ANTHROPIC[0])
    assert session.prompt(max_tokens=1000).token_count > 700
    session.update(picture_tokens=600)
    for layout in ("recall", "stable"):
        assert 200 < session.prompt(max_tokens=1000, layout=layout).token_count <= 400
        assert IMAGE in session.anthropic_messages(max_tokens=1000, layout=layout)["messages"][-1]["content"]
    assert PNG not in json.dumps(session.anthropic_messages(max_tokens=500))


@pytest.mark.parametrize(
    "call",
    [
        {"id": "c", "name": "weather", "args": {"city": "Paris"}},
        {"id": "c", "name": "weather", "input": {"city": "Paris"}},
        {"id": "c", "function": {"name": "weather", "arguments": {"city": "Paris"}}},
    ],
)
@pytest.mark.parametrize("answers", [{"tool_call_id": "c"}, {"tool_call_ids": ["c"]}])
def test_other_shapes_of_a_call_keep_their_arguments_and_their_result(session, call, answers):
    session.append(
        ASK, {"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": "rain", **answers}
    )
    _, called, answered = session.messages()
    assert json.loads(called["tool_calls"][0]["function"]["arguments"]) == {"city": "Paris"}
    assert answered == {"role": "tool", "content": "rain", "tool_call_id": "c"}
    assert_all_apis_accept(session)


def test_the_older_function_call_is_paired_by_its_name(session):
    given = [
        ASK,
        {"role": "assistant", "content": None, "function_call": {"name": "weather", "arguments": "{}"}},
        {"role": "function", "name": "weather", "content": "rain"},
    ]
    session.append(given)
    assert session.messages() == given
    assert_anthropic_types(session.anthropic_messages())


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"role": "assistant", "tool_calls": [{"id": "c", "name": "f", "params": {"a": 1}}]}, "params"),
        ({"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "f", "with": 1}]}, "with"),
        ({"role": "user", "text": "Hello"}, "text"),
        ({"type": "summary"}, "role"),
        ({"type": "function_call", "name": "f", "arguments": "{}"}, "call_id"),
        ({"type": "function_call_output", "call_id": "c", "result": "rain"}, "output"),
        ({"role": "user", "content": object()}, "object"),
    ],
)
def test_a_shape_that_is_not_understood_is_an_error_and_nothing_is_appended(session, message, cause):
    session.append(ASK)
    error = error_of(session.append, ASK, message)
    assert (error.reason, cause in error.message) == ("INVALID_ARGUMENT", True)
    assert session.stats().total_events == 1


def test_every_kind_of_item_in_openais_sdk_is_known():
    hints = [typing.get_type_hints(kind) for kind in typing.get_args(responses.ResponseInputItemParam)]
    kinds = {word for each in hints if "role" not in each for word in _words(each["type"])}
    assert len(kinds) > 20
    assert [kind for kind in kinds if not is_item({"type": kind})] == []


def _words(hint):
    return (
        [hint]
        if isinstance(hint, str)
        else [word for inner in typing.get_args(hint) for word in _words(inner)]
    )


def test_openais_objects_are_taken(session):
    message = {"role": "assistant", "content": None, "refusal": None, "tool_calls": [CALL]}
    choice = {"index": 0, "finish_reason": "tool_calls", "message": message}
    completion = ChatCompletion(id="1", created=0, model="m", object="chat.completion", choices=[choice])
    result = {"role": "tool", "tool_call_id": "c", "content": "rain"}
    session.append(ASK, completion.choices[0].message, result, completion, result)
    assert session.messages() == [ASK, message, result, message, result]
    session.append(
        [responses.ResponseReasoningItem(**REASONING), responses.ResponseOutputMessage(**RESPONSES[-1])]
    )
    assert session.responses_input()[-2:] == [REASONING, RESPONSES[-1]]


def test_anthropics_objects_are_taken(session):
    blocks = [anthropic.ThinkingBlock(**THINKING), anthropic.TextBlock(type="text", text="Rain.")]
    usage = {"input_tokens": 1, "output_tokens": 1}
    reply = anthropic.Message(
        id="1", type="message", role="assistant", model="m", content=blocks, usage=usage
    )
    session.append(
        ASK, reply, ASK, reply.content, ASK, {"role": "assistant", "content": blocks}, ASK, blocks[1]
    )
    replies = session.anthropic_messages()["messages"][1::2]
    assert [each["content"] for each in replies] == [[THINKING, text("Rain.")]] * 3 + [[text("Rain.")]]
    assert replies[0].keys() == {"role", "content"}


@pytest.mark.parametrize("dumped", [False, True])
def test_geminis_objects_are_taken(session, dumped):
    contents = gemini_objects({"contents": GEMINI})
    session.append([content.model_dump() for content in contents] if dumped else contents)
    assert gemini_objects(session.gemini_contents()) == contents


def test_langchains_messages_are_taken(session):
    called = AIMessage(
        [THINKING, USE], tool_calls=[{"id": "c", "name": "weather", "args": {"city": "Paris"}}]
    )
    session.append([HumanMessage("Weather?"), called, ToolMessage("Down.", tool_call_id="c", status="error")])
    _, reply, answered = session.anthropic_messages()["messages"]
    assert reply["content"] == [THINKING, USE]
    assert answered["content"] == [
        {"type": "tool_result", "tool_use_id": "c", "content": "Down.", "is_error": True}
    ]


@pytest.mark.parametrize("layout", ["recall", "stable"])
def test_a_view_ends_on_a_late_result(session, layout):
    session.append(
        ASK, {"role": "assistant", "tool_calls": [CALL]}, ASK, {"role": "assistant", "content": "Wait."}
    )
    session.add_tool("c", "rain")
    view = session.prompt(template="chatml", layout=layout)
    assert [message.sequence for message in view.messages] == [1, 3, 4, 2, 5]
    assert view.prompt.endswith("rain<|im_end|>\n<|im_start|>assistant\n")


def test_the_cache_mark_is_on_the_last_stable_block_and_there_are_at_most_four(session):
    marked = {"role": "user", "content": [text("Weather?", cache_control={"type": "ephemeral"})]}
    session.append(
        {"role": "system", "content": "Be brief."}, [[marked, {"role": "assistant", "content": "Rain."}]] * 5
    )
    session.append({"role": "environment", "content": "It is noon."}, ASK)
    arguments = session.anthropic_messages(layout="stable", cache=True)
    assert_anthropic_types(arguments)
    assert arguments["system"] == [text("Be brief.")]
    assert arguments["messages"][-2]["content"] == [text("Rain.", cache_control={"type": "ephemeral"})]
    assert arguments["messages"][-1]["content"] == [text("(environment) It is noon."), text(ASK["content"])]
    assert json.dumps(arguments).count("cache_control") == 4


@pytest.mark.parametrize(
    ("content", "sent"),
    [(["a.py", "b.py"], "a.py\nb.py"), (42, "42"), ({"degrees": 3}, '{"degrees":3}'), ([], "[empty]")],
)
def test_what_an_api_would_refuse_is_mended_as_in_the_first_release(session, content, sent):
    call = CALL | {"function": {"name": "a.b", "arguments": "{}"}}
    session.append(ASK | {"id": 7, "timestamp": 1}, {"role": "assistant", "content": "Hm.", "tool_calls": []})
    session.append({"role": "assistant", "refusal": None, "tool_calls": [call]})
    session.append({"role": "tool", "tool_call_id": "c", "content": content})
    asked, thought, called, answered = session.messages()
    assert (asked, thought) == (ASK, {"role": "assistant", "content": "Hm."})
    assert (called["tool_calls"][0]["function"]["name"], answered["content"]) == ("a_b", sent)


def test_rows_with_a_type_are_data_and_are_cut(session):
    rows = [{"type": "file", "name": f"a{n}.py", "url": f"/a{n}.py"} for n in range(2000)]
    session.append(
        ASK,
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c", "content": rows},
    )
    kept = session.messages(max_tokens=200)[-1]["content"]
    assert (len(kept) < 800, json.loads(kept)[0]) == (True, rows[0])


def test_search_results_are_cut_and_reopened_like_any_result(session):
    def found(name):
        lines = "\n".join(f"{name} says that day {n} was dry." for n in range(300))
        return {
            "type": "search_result",
            "source": name,
            "title": name,
            "content": [text(lines), text("The end.")],
        }

    result = {"type": "tool_result", "tool_use_id": "c", "content": [found("Lyon"), found("Paris")]}
    session.append(ASK, {"role": "assistant", "content": [USE]}, {"role": "user", "content": [result]})
    assert session.anthropic_messages(max_tokens=9000)["messages"][-1]["content"] == [result]
    cut = session.anthropic_messages(max_tokens=300)
    assert_anthropic_types(cut)
    assert "[cut: ReadEvent 3]" in json.dumps(cut)
    assert session.read(3).content.startswith("Lyon says")


@pytest.mark.parametrize("layout", ["recall", "stable"])
def test_a_picture_stays_until_it_has_been_answered(session, layout):
    result = {"type": "tool_result", "tool_use_id": "c", "content": [IMAGE]}
    session.append(
        [[ASK, {"role": "assistant", "content": "Rain again."}]] * 60,
        ASK,
        {"role": "assistant", "content": [USE]},
    )
    session.append({"role": "user", "content": [result, text("Mind the time.")]})
    assert session.anthropic_messages(max_tokens=400, layout=layout)["messages"][-1]["content"][0] == result
    session.append({"role": "assistant", "content": "An otter."}, ASK)
    assert PNG not in json.dumps(session.anthropic_messages(max_tokens=400, layout=layout))


def test_the_calls_of_a_streamed_gemini_reply_keep_their_results(session):
    chunks = [
        {"role": "model", "parts": [{"function_call": {"name": "f", "args": {"a": a}}}]} for a in (1, 2)
    ]
    results = [{"function_response": {"name": "f", "response": {"output": f"for {a}"}}} for a in (1, 2)]
    session.append(ASK, chunks, {"role": "user", "parts": results})
    _, called, *answers = session.messages()
    assert [(answer["tool_call_id"], answer["content"]) for answer in answers] == [
        (call["id"], f"for {json.loads(call['function']['arguments'])['a']}") for call in called["tool_calls"]
    ]
    assert len(answers) == 2
