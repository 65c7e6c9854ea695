"""Puts a secret wherever Sheaf keeps text. Each function returns the call that deletes it."""

from sheaf import v1
from tests.support.conversations import chat, event
from tests.support.texts import notes

# Stemming leaves it whole, so an index's terms are found too.
SECRET = "zanzibarquux"
SENTENCE = f"The otter's den is at {SECRET}."
DOCUMENT = f"---\ntags: [{SECRET}]\nplace: {SECRET}\n---\n# {SECRET}\n\n{SENTENCE} See [[{SECRET}]].\n"


def a_document(sheaf):
    sheaf.write({"den.md": DOCUMENT, **notes(30)})
    sheaf.walk("otter den", memory_mode=v1.MEMORY_MODE_VAULT_NOTE)
    # Too long for its token, so the request is saved.
    assert sheaf.batch(SENTENCE * 30, max_docs=1).batch.has_more
    assert sheaf.call("Retrieve", query=SECRET, sources=[v1.SOURCE_MEMORY]).candidates
    return lambda: sheaf.write({"den.md": None})


def a_session(sheaf):
    sheaf.call("AppendEvents", session_id="other", events=chat(3))
    sheaf.call("AppendEvents", session_id="s", events=[event("user", SENTENCE), *chat(20)])
    sheaf.call("CompactSession", session_id="s")
    assert sheaf.call("Retrieve", query=SECRET).candidates
    return lambda: sheaf.call("DeleteSession", session_id="s")


def a_collection(sheaf):
    a_document(sheaf), a_session(sheaf)
    return lambda: sheaf.call("DeleteCollection")
