"""`sheaf session …` and `sheaf retrieve`, as a user runs them."""

import json

import pytest

from sheaf_app.cli.transcripts import read_transcript
from tests.shared.test_chat_formats import ANTHROPIC, OPENAI
from tests.support.conversations import Session
from tests.support.harness import error_of


def test_a_session_from_import_to_deletion(command, tmp_path):
    file = tmp_path / "chat.json"
    file.write_text(json.dumps({"system": "Be brief.", "messages": ANTHROPIC}))
    assert "5 events" in command.run("session", "import", "trip", file).stdout
    assert command.json("session", "import", "trip", file)[0]["sequences"] == list("12345")
    assert "event 6" in command.run("session", "append", "trip", "맑음", "--role", "assistant").stdout
    prompt = command.run("session", "prompt", "trip", "--template", "chatml").stdout
    assert prompt.startswith("<|im_start|>system\nBe brief.")
    assert prompt.endswith("맑음<|im_end|>\n")
    described = command.run("session", "describe", "trip", "--max-tokens", 100).stdout
    assert [line.split()[0] for line in described.splitlines() if "█" in line] == [
        "system",
        "recent",
        "newest",
    ]
    assert "trip #4" in command.run("retrieve", "rain").stdout
    command.run("session", "delete", "trip")
    assert "no sessions" in command.run("session", "list").stderr


def test_json_lines_equal_a_list_and_a_grown_file_keeps_its_ids():
    lines = "\r\n".join(map(json.dumps, OPENAI)).encode("utf-8-sig")
    assert read_transcript(lines) == read_transcript(json.dumps(OPENAI).encode())
    assert read_transcript(lines).events[:2] == read_transcript(json.dumps(OPENAI[:2]).encode()).events


def test_a_repeated_message_is_not_taken_for_a_retry():
    assert (
        len({event.event_id for event in read_transcript(json.dumps([OPENAI[1]] * 3).encode()).events}) == 3
    )


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"user: hello", "not JSON"),
        (b'[{"role": "user"}, {"role": "wizard"}]', "message 2"),
        (b"[]", "no messages"),
    ],
)
def test_a_bad_file_is_refused_with_its_fault(content, problem):
    assert problem in error_of(read_transcript, content).message


def test_a_coding_agents_transcript_is_imported_with_its_times(command, tmp_path):
    def said(minute, role, content, **more):
        message = {"role": role, "content": content} | (
            {"type": "message", "model": "m"} if role == "assistant" else {}
        )
        return {"type": role, "timestamp": f"2026-03-01T09:0{minute}:00.000Z", "message": message, **more}

    records = [
        {"type": "summary", "summary": "Weather"},
        said(1, "user", "Weather?"),
        said(2, "assistant", [{"type": "thinking", "thinking": "Look it up.", "signature": "s"}]),
        said(2, "assistant", ANTHROPIC[1]["content"]),
        said(3, "user", "A subagent's task.", isSidechain=True),
        {"type": "file-history-snapshot", "snapshot": {}},
        said(4, "user", ANTHROPIC[2]["content"][:1]),
    ]
    file = tmp_path / "agent.jsonl"
    file.write_text("\n".join(map(json.dumps, records)))
    assert "3 records" in command.run("session", "import", "run", file).stderr
    events = command.json("session", "events", "run")[0]["events"]
    assert [(event["role"], event["create_time"][11:16]) for event in events] == [
        ("user", "09:01"),
        ("assistant", "09:02"),
        ("assistant", "09:02"),
        ("tool", "09:04"),
    ]


ITEMS = [
    {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Weather?"}]},
    {"type": "reasoning", "summary": [], "encrypted_content": "e"},
    {"type": "function_call", "call_id": "a", "name": "look", "arguments": '{"a":1}'},
    {"type": "function_call_output", "call_id": "a", "output": "rain"},
]
CONTENTS = [
    {"parts": [{"text": "Weather?"}]},
    {"role": "model", "parts": [{"functionCall": {"name": "look", "args": {"a": 1}}}]},
    {"role": "user", "parts": [{"functionResponse": {"name": "look", "response": {"output": "rain"}}}]},
]


@pytest.mark.parametrize(
    "values",
    [
        ITEMS,
        [{"instructions": "Be brief.", "input": ITEMS}],
        [
            {"type": "session_meta", "payload": {}},
            *({"timestamp": 1e12, "type": "response_item", "payload": i} for i in ITEMS),
        ],
        [{"systemInstruction": {"parts": [{"text": "Be brief."}]}, "contents": CONTENTS}],
    ],
    ids=["items", "request", "rollout", "gemini"],
)
def test_responses_items_and_geminis_contents_are_imported(sheaf, values):
    events = read_transcript("\n".join(map(json.dumps, values)).encode()).events
    asked, *_, called, answered = [m for m in Session(sheaf, events).prompt().messages if m.role != "system"]
    assert (asked.content, called.tool_calls[0].arguments, answered.content) == (
        "Weather?",
        '{"a":1}',
        "rain",
    )
    assert answered.tool_call_id == called.tool_calls[0].id


def test_what_the_first_release_imported_keeps_its_ids():
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "s"}
    reply = {"role": "assistant", "content": [thought, {"type": "text", "text": "Rain."}], "mood": "calm"}
    assert (
        read_transcript(json.dumps([*ANTHROPIC, *OPENAI, reply]).encode()).events[-1].event_id
        == "import-b4b73f80c145f730f5bf3bda"
    )
