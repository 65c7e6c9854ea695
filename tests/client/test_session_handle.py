"""The handle that a chat loop uses."""

import pytest

from sheaf import v1
from tests.support.harness import reason_of


def test_a_turn_with_a_tool_comes_back_in_the_form_of_either_api(client):
    session = client.session("chat")
    call = {"id": "c1", "name": "weather", "arguments": {"city": "Seoul"}}
    sequences = [
        session.add_system("Be brief."),
        session.add_user("Is it cold?"),
        session.add_assistant(None, [call]),
        session.add_tool("c1", "-3"),
        session.add_assistant("Yes.", wake_id="run-2"),
    ]
    assert sequences == [1, 2, 3, 4, 5]
    messages = session.messages()
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "tool", "assistant"]
    assert messages[2]["tool_calls"][0]["function"] == {"name": "weather", "arguments": '{"city":"Seoul"}'}
    anthropic = session.anthropic_messages()
    assert anthropic["system"] == "Be brief."
    assert anthropic["messages"][2]["content"][0]["tool_use_id"] == "c1"
    assert session.stats().total_turns == 1
    assert [event.content for event in session.events(wake_id="run-2").events] == ["Yes."]
    assert session.read(4).content == "-3"


def test_a_long_import_is_batched_and_settings_bound_its_view(client):
    session = client.session("chat")
    assert session.update(max_tokens=300).max_tokens == 300
    messages = [{"role": "user", "content": f"Sighting {number} of the otter."} for number in range(1100)]
    assert session.append(*messages) == list(range(1, 1101))
    assert 0 < session.prompt().token_count <= 300
    assert session.describe().pressure.dropped_events > 1000
    assert session.compact("simple").after.total_summaries
    assert [info.session_id for info in client.sessions().sessions] == ["chat"]
    session.delete()
    assert reason_of(session.stats) == "SESSION_NOT_FOUND"


def test_only_the_callers_own_id_makes_two_messages_one(client):
    session, event = client.session("chat"), v1.Event(role="user", content="Again")
    assert session.append(event, event) == [1, 2]
    assert [session.add_user("Once", event_id="a") for _ in range(2)] == [3, 3]
    assert reason_of(session.add_user, "Other", event_id="a") == "EVENT_CONFLICT"


@pytest.mark.parametrize("call", [{"name": "weather"}, "weather"])
def test_a_malformed_tool_call_is_refused_like_any_argument(client, call):
    assert reason_of(client.session("chat").add_assistant, "", [call]) == "INVALID_ARGUMENT"
