"""`sheaf session …` and `sheaf retrieve`, as a user runs them."""

import json

import pytest

from sheaf_app.cli.transcripts import read_transcript
from tests.shared.test_chat_formats import ANTHROPIC, OPENAI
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
    assert read_transcript(lines)[:2] == read_transcript(json.dumps(OPENAI[:2]).encode())


def test_a_repeated_message_is_not_taken_for_a_retry():
    assert len({event.event_id for event in read_transcript(json.dumps([OPENAI[1]] * 3).encode())}) == 3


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
