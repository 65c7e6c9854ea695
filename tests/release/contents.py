"""Checks that a store holds what `recording.py` put in it."""

from sheaf import v1
from tests.release.recorded import REPLIES
from tests.release.recording import DOCUMENTS, SECRET


def assert_is_whole(client, replies=REPLIES):
    """`client` is on the default collection."""
    kept = {path: text for path, text in DOCUMENTS.items() if path != "secret.md"}
    kept["legacy.txt"] = replies["legacy"]
    listed = client.status(view="documents").documents
    assert {document.path: client.read(document.path).content for document in listed} == kept
    assert [document.path for document in listed if document.backlinks_count] == ["회의.md"]
    assert [c.path for c in client.find("kiln", filter={"fields": {"kind": "plan"}}).candidates] == [
        "plan.md"
    ]
    assert client.call(v1.ReadDocumentRequest(collection="other", path="a.md")).content == "An otter."

    memory = client.load_memory(include_note=True, max_output_chars=50_000)
    freshness = {source.path: source.freshness for source in memory.memory_packet.source_refs}
    assert (freshness["plan.md"], freshness["secret.md"]) == (v1.FRESHNESS_FRESH, v1.FRESHNESS_DELETED)
    assert "Fire the kiln on Friday." in memory.note
    assert SECRET not in memory.note

    chat = client.session("chat")
    assert [event.event_id for event in chat.events(roles=["user"]).events] == [f"u{n}" for n in range(8)]
    assert chat.describe().summaries[-1].last_sequence == 16
    assert client.retrieve("stoneware").candidates[0].session_id == "chat"
    # An event's time was only in its payload then.
    assert client.retrieve("stoneware", sources=["sessions"], after="1971-01-01").candidates
