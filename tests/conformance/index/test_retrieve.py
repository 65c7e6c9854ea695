"""`Retrieve`, and the candidates that a view takes from beyond its session."""

import pytest

from sheaf import v1
from tests.support.conversations import Session, calling, chat, event, follow
from tests.support.harness import reason_of
from tests.support.measures import json_of
from tests.support.texts import prose

SOURCES = [v1.SOURCE_DOCUMENTS, v1.SOURCE_SESSIONS, v1.SOURCE_MEMORY]


@pytest.fixture
def stocked(sheaf):
    sheaf.write({"birds.md": prose(1, paragraphs=20) + "\nThe kingfisher nests under the bridge.\n"})
    sheaf.walk("kingfisher", memory_mode=v1.MEMORY_MODE_BOTH)
    Session(sheaf, [*chat(3), event("user", "I saw a kingfisher at dawn.")], "earlier")
    return sheaf


def test_each_source_gives_a_call_that_opens_the_original(stocked):
    found = stocked.call("Retrieve", query="kingfisher").candidates
    assert {candidate.source for candidate in found} == set(SOURCES)
    assert [c.score for c in found] == sorted((c.score for c in found), reverse=True)
    for candidate in found:
        assert "kingfisher" in candidate.snippet
        assert "kingfisher" in json_of(follow(stocked, candidate.reread))


@pytest.mark.parametrize("source", SOURCES)
def test_sources_narrow_the_search(stocked, source):
    assert [c.source for c in stocked.call("Retrieve", query="kingfisher", sources=[source]).candidates] == [
        source
    ]


def test_an_event_is_searchable_once_acknowledged_and_only_in_its_collection(fresh):
    sheaf, other = fresh(), fresh()
    Session(other, chat(1))
    for number in range(1, 5):
        Session(sheaf, [event("user", f"marker{number}")])
        assert sheaf.call("Retrieve", query=f"marker{number}").candidates[0].sequence == number
    assert not other.call("Retrieve", query="marker1").candidates


def test_limits_and_phrases(sheaf):
    Session(sheaf, [*chat(80), event("user", "A willow warbler sang.")])
    counts = [len(sheaf.call("Retrieve", query="willow", limit=n).candidates) for n in (0, 3, 999)]
    assert counts == [8, 3, 100]
    assert [c.sequence for c in sheaf.call("Retrieve", query='"willow warbler"').candidates] == [161]
    assert reason_of(sheaf.call, "Retrieve", query=" ") == "TOPIC_REQUIRED"


def test_a_match_in_a_tool_call_can_be_reread(sheaf):
    Session(sheaf, [calling("t", arguments='{"bird": "kingfisher"}')])
    (found,) = sheaf.call("Retrieve", query="kingfisher").candidates
    assert "kingfisher" in follow(sheaf, found.reread).content


def test_a_view_takes_candidates_only_when_asked_and_names_their_calls(stocked):
    session = Session(stocked, [*chat(50), event("user", "Where is the kingfisher?")])
    assert not session.prompt().candidates
    view = session.prompt(sources=SOURCES)
    assert {candidate.session_id for candidate in view.candidates} == {"", "earlier"}
    for label in ("[ReadDocument birds.md:", "[ReadEvent earlier #7]", "[LoadMemory memory/"):
        assert label in view.prompt


def test_a_long_session_does_not_crowd_out_the_others(stocked):
    session = Session(stocked, [event("user", "kingfisher")] * 1100)
    view = session.prompt(sources=[v1.SOURCE_SESSIONS])
    assert [candidate.session_id for candidate in view.candidates] == ["earlier"]
