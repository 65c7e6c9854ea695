"""Owners, and what forgetting an event or a user takes with it and leaves."""

import pytest

from sheaf import v1
from sheaf.internal import v1 as internal
from tests.support.conversations import Session, assert_chat_apis_accept, calling, chat, event, result
from tests.support.harness import reason_of

PIN = "I changed my locker code to 4471 yesterday at the Lisbon gym."


def secret():
    return event("user", PIN, event_id="pin")


def test_an_owner_is_set_once_and_takes_what_the_session_had(sheaf):
    Session(sheaf, [secret()])
    assert sheaf.call("Retrieve", query="locker").candidates
    Session(sheaf, chat(1), user_id="ana")
    Session(sheaf, [event("user", "The locker is blue.")])
    assert reason_of(Session, sheaf, chat(1), user_id="bo") == "OWNER_MISMATCH"
    assert not sheaf.call("Retrieve", query="locker").candidates
    assert {each.sequence for each in sheaf.call("Retrieve", query="locker", user_id="ana").candidates} == {
        1,
        4,
    }
    (listed,) = sheaf.call("ListSessions").sessions
    assert (listed.user_id, listed.total_events) == ("ana", 4)


@pytest.mark.parametrize("user_id", ["", "ana"])
def test_a_forgotten_event_keeps_only_its_place(sheaf, user_id):
    session = Session(sheaf, [*chat(20), secret(), *chat(20)], user_id=user_id)

    def everything():
        views = [session.prompt(600, query="locker"), session.prompt(600), session.call("DescribeContext")]
        return str([*views, sheaf.call("Retrieve", query="locker", user_id=user_id), session.events()])

    before = session.summaries()
    assert "4471" in str(before)
    assert everything().count("4471") > 4
    assert session.call("ForgetEvents", sequences=[41, 41]).forgotten_events == 1
    assert not any(word in everything() for word in ("4471", "lisbon", "Lisbon"))
    assert len(session.summaries()) == len(before)
    assert session.call("ReadEvent", sequence=41).forgotten
    left = session.events()[40]
    assert left == v1.Event(sequence=41, role="user", create_time=left.create_time, forgotten=True)
    assert session.call("ForgetEvents", sequences=[41]).forgotten_events == 0
    assert session.append(secret(), event("user", "Next.")) == [41, 82]
    assert reason_of(session.append, event("user", PIN + "!", event_id="pin")) == "EVENT_CONFLICT"
    assert "4471" not in everything()


def test_a_view_goes_on_without_a_forgotten_turn_or_call(sheaf):
    session = Session(sheaf, [event("user", "Weather?"), calling("c"), result("c", "Sleet."), secret()])
    session.call("ForgetEvents", sequences=[2, 4])
    view = session.prompt()
    assert [message.sequence for message in view.messages] == [1, 3]
    assert (view.pressure.dropped_events, view.pressure.reasons) == (0, [])
    assert_chat_apis_accept(view.messages)
    session.call("ForgetEvents", sequences=[1, 3])
    assert session.prompt(query="weather").prompt == ""


@pytest.mark.parametrize(
    ("sequences", "reason"),
    [
        ([], "INVALID_ARGUMENT"),
        ([1, 2], "EVENT_NOT_FOUND"),
        ([1, 0], "EVENT_NOT_FOUND"),
        ([1] * 1001, "LIMIT_EXCEEDED"),
    ],
)
def test_a_bad_request_forgets_nothing(sheaf, sequences, reason):
    session = Session(sheaf, [secret()])
    assert reason_of(session.call, "ForgetEvents", sequences=sequences) == reason
    assert session.events()[0].content == PIN


def test_a_summary_that_was_made_before_an_event_was_forgotten_is_not_stored(sheaf):
    session = Session(sheaf, [secret()])
    place = {"collection": sheaf.collection, "session_id": "s"}
    state = sheaf.services.indexer.call(internal.ScanLogRequest(**place), internal.ScanLogResponse).session
    tree = internal.SummaryTree(parts=[{"first_sequence": 1, "last_sequence": 1, "points": [{"text": PIN}]}])
    late = internal.PutSummaryTreeRequest(
        **place, identity=state.identity, method=v1.SUMMARY_METHOD_EXTRACTIVE, summary_tree=tree
    )
    session.call("ForgetEvents", sequences=[1])
    sheaf.services.indexer.call(late, internal.PutSummaryTreeResponse)
    assert session.summaries() == []


def test_facts_go_with_what_they_cite_and_an_older_value_does_not_return(sheaf):
    session = Session(sheaf, [secret(), *chat(1)], user_id="ana")
    for key, text, sequence in (("code", "old", 0), ("code", "4471", 1), ("river", "Swims.", 2)):
        source = {"source_session_id": "s", "source_sequence": sequence} if sequence else {}
        sheaf.call("PutFact", user_id="ana", key=key, text=text, **source)

    def facts(**fields):
        return [fact.text for fact in sheaf.call("ListFacts", user_id="ana", **fields).facts]

    assert session.call("ForgetEvents", sequences=[1]).deleted_facts == 1
    assert (facts(), facts(include_history=True)) == (["Swims."], ["old", "Swims."])
    again = {"user_id": "ana", "key": "code", "text": "4471", "source_session_id": "s", "source_sequence": 1}
    assert reason_of(sheaf.call, "PutFact", **again) == "EVENT_NOT_FOUND"
    session.call("DeleteSession")
    assert facts(include_history=True) == ["old"]


def test_a_retry_brings_nothing_of_a_forgotten_user_back(sheaf):
    session, other = Session(sheaf, [secret()], user_id="ana"), Session(sheaf, [secret()], "his", "bo")
    sheaf.call("PutFact", user_id="ana", key="k", text="v")
    assert sheaf.call("Retrieve", query="locker", user_id="ana").candidates
    assert sheaf.call("ForgetUser", user_id="ana") == v1.ForgetUserResponse(
        deleted_sessions=1, deleted_facts=1
    )
    assert session.append(secret()) == Session(sheaf).append(secret()) == [0]
    assert not sheaf.call("Retrieve", query="locker", user_id="ana").candidates
    assert sheaf.call("ForgetUser", user_id="ana") == v1.ForgetUserResponse()
    assert [each.session_id for each in sheaf.call("ListSessions").sessions] == ["his"]
    assert other.events()[0].content == PIN
    # She may come back, and her program may number its events from the start again.
    assert session.append(event("user", "Hello.", event_id="pin")) == [1]


def test_another_user_may_say_what_a_forgotten_one_did(sheaf):
    for user_id in ("ana", "bo"):
        assert Session(sheaf, user_id=user_id).append(secret()) == [1]
        sheaf.call("ForgetUser", user_id=user_id)


def test_terms_of_another_analyzer_are_made_anew(start, tmp_path):
    with start(tmp_path) as sheaf:
        Session(sheaf, [secret()], user_id="ana")
        with sheaf.services.engine.database.write() as transaction:
            transaction.run("UPDATE user_terms SET analyzer = 'older', postings = ?", b"")
        assert sheaf.call("Retrieve", query="locker", user_id="ana").candidates[0].snippet == PIN
