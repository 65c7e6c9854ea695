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


def an_event(sheaf, user_id=""):
    call = v1.ToolCall(id=SECRET, name=SECRET, arguments=SECRET)
    marks = {"name": SECRET, "wake_id": SECRET, "metadata": {SECRET: SECRET}}
    said = [event("user", SENTENCE, event_id=SECRET, **marks), event("assistant", tool_calls=[call])]
    sheaf.call("AppendEvents", session_id="s", user_id=user_id, events=[*said, *chat(20)])
    for method in (v1.SUMMARY_METHOD_SIMPLE, v1.SUMMARY_METHOD_EXTRACTIVE):
        sheaf.call("CompactSession", session_id="s", summary_method=method)
    assert sheaf.call("Retrieve", query=SECRET, user_id=user_id).candidates
    return lambda: sheaf.call("ForgetEvents", session_id="s", sequences=[1, 2])


def an_event_with_a_fact(sheaf):
    forget = an_event(sheaf, "ana")
    sheaf.call("PutFact", user_id="ana", key=SECRET, text=SENTENCE, source_session_id="s", source_sequence=1)
    return forget


def a_fact(sheaf):
    for text in (SENTENCE, "It has moved."):
        sheaf.call("PutFact", user_id="ana", key="den", text=text)
    return lambda: sheaf.call("DeleteFact", user_id="ana", key="den")


def a_user(sheaf):
    an_event(sheaf, SECRET)
    sheaf.call("AppendEvents", session_id=SECRET, user_id=SECRET)
    sheaf.call("PutFact", user_id=SECRET, key=SECRET, text=SENTENCE)
    return lambda: sheaf.call("ForgetUser", user_id=SECRET)


def a_collection(sheaf):
    a_document(sheaf), a_session(sheaf)
    return lambda: sheaf.call("DeleteCollection")
