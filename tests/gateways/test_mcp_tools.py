"""Each MCP tool, over both transports."""

import json
import re
from contextlib import ExitStack

import pytest

from tests.gateways.agent import listening, over_http, over_stdio
from tests.support.processes import Command, eventually, write_folder
from tests.support.texts import notes

READ_ONLY = {
    "load_memory",
    "read",
    "search",
    "status",
    "validate",
    "retrieve",
    "fact_list",
    "user_sessions",
} | {f"session_{verb}" for verb in ("events", "read", "prompt", "describe")}
ERASING = {"session_forget", "fact_delete", "user_forget"}
FILES = notes(12, "ES6") | {"README.md": "# Start\n\nA kingfisher. [[gone]]\n"}


@pytest.fixture(scope="module", params=["stdio", "http"])
def agent(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("mcp")
    folder = write_folder(home / "notes", FILES)
    with ExitStack() as stack:
        if request.param == "stdio":
            opening = over_stdio(home / "data", "--from", folder)
        else:
            opening = over_http(stack.enter_context(listening(Command(home / "data"), "--from", folder)))
        agent = stack.enter_context(opening)
        agent.folder = folder
        agent.await_indexing()
        yield agent


def test_tools_are_marked_and_described_in_the_words_that_a_model_must_write(agent):
    tools = {tool.name: tool for tool in agent.tools()}
    assert set(tools) == READ_ONLY | ERASING | {"collect_context", "session_append", "fact_put"}
    assert {name for name, tool in tools.items() if tool.annotations.destructive_hint} == ERASING
    assert {name for name, tool in tools.items() if tool.annotations.read_only_hint} == READ_ONLY
    schemas = json.dumps([tool.input_schema for tool in tools.values()])
    values = {"response_only", "vault_note", "o200k_base", "cl100k_base", "context_memory_snapshot"}
    assert set(re.findall(r"\w+_\w+", schemas)) - values == set()


def test_a_walk_goes_on_by_its_token_alone_and_leaves_its_note_in_the_folder(agent):
    sizes = {"maxDocs": 8, "maxCharsPerDoc": 700, "compressionMode": "aggressive"}
    batches = [agent.json("collect_context", scope="topic", topic="ES6", memoryMode="both", **sizes)]
    while token := batches[-1]["batch"].get("continuationToken"):
        batches.append(agent.json("collect_context", continuationToken=token))
    assert sorted(document["path"] for batch in batches for document in batch["documents"]) == list(notes(12))
    assert {batch["memoryWrite"]["status"] for batch in batches} == {"written"}
    memory = agent.json("load_memory", includeNote=True)
    assert (memory["topic"], memory["documentsCount"]) == ("ES6", 12)
    assert (agent.folder / batches[0]["memoryWrite"]["path"]).read_text() == memory["note"]


def test_a_note_never_replaces_a_file_and_a_prompt_says_so(agent):
    (text,) = agent.texts(
        "collect_context", topic="ES6", format="prompt", memoryMode="both", memoryPath="README.md"
    )
    assert "Memory note not written" in text
    assert (agent.folder / "README.md").read_text() == FILES["README.md"]


def test_a_prompt_says_what_was_corrected_and_how_sure_it_is(agent):
    (text,) = agent.texts("collect_context", topic="kingfihser", format="prompt", history=["Birds, please."])
    assert re.search(
        r"A kingfisher.*corrected: kingfihser -> kingfisher\s+confidence: 0\.\d\d$", text, re.DOTALL
    )
    (text,) = agent.texts("collect_context", topic="kingfisher zeppelin", format="prompt", minConfidence=0.99)
    assert text.startswith("Nothing is sure enough.")


def test_documents_are_browsed_and_a_part_of_a_reply_is_a_call(agent):
    assert agent.json("status")["entrypoint"] == "README.md"
    assert agent.json("validate")["issues"][0]["path"] == "README.md"
    page = agent.json("search", query="visit", maxResults=7)
    assert len(agent.json("search", cursor=page["page"]["nextCursor"])["matches"]) == 5
    start = agent.json("read", path="README.md", maxChars=20)
    assert start["content"] + agent.json("read", cursor=start["nextCursor"])["content"] == FILES["README.md"]
    (candidate,) = agent.json("retrieve", query="kingfisher", sources=["documents"])["candidates"]
    assert "kingfisher" in agent.json("read", **candidate["reread"]["readDocument"])["content"]
    assert agent.texts("collect_context", topic="zebra", format="prompt") == ["Nothing matches."]


def test_a_session_is_kept_viewed_and_reopened(agent):
    events = [
        {"eventId": f"e{n}", "role": "user", "content": f"Sighting {n} of the heron."} for n in range(60)
    ]
    for _ in range(2):
        assert agent.json("session_append", sessionId="s", events=events)["sequences"] == list(range(1, 61))
    view = agent.json("session_prompt", sessionId="s", maxTokens=200)
    assert "Sighting 59" in view["prompt"]
    call = next(call["listEvents"] for call in view["pressure"]["recommendedCalls"] if "listEvents" in call)
    assert agent.json("session_events", **call)["events"][0]["content"].startswith("Sighting")
    assert agent.json("session_read", sessionId="s", sequence=3)["content"] == events[2]["content"]
    assert agent.json("session_describe", sessionId="s")["stats"]["totalTurns"] == 60


def test_the_folder_stays_in_sync(agent):
    write_folder(agent.folder, {"new/grebe.md": "A grebe."})
    eventually(lambda: agent.json("search", query="grebe").get("matches"))
    (agent.folder / "new/grebe.md").unlink()
    eventually(lambda: not agent.json("search", query="grebe").get("matches"))


@pytest.mark.parametrize(
    ("tool", "arguments", "advice"),
    [
        ("collect", {}, "collect_context"),
        ("collect_context", {}, "TOPIC_REQUIRED"),
        ("collect_context", {"query": "ES6"}, "choose from .*maxDocs"),
        ("collect_context", {"topic": "ES6", "compressionMode": "max"}, "aggressive, balanced, none"),
        ("collect_context", {"topic": "ES6", "maxTokens": 5}, r"BUDGET_TOO_SMALL.*maxTokens.*\d\d"),
        ("collect_context", {"topic": "ES6", "maxDocs": "many"}, "maxDocs"),
        ("collect_context", {"topic": ["ES6"]}, "topic must be a string"),
        ("collect_context", {"continuationToken": "abc"}, "TOKEN_INVALID"),
        ("read", {"path": "gone.md"}, "DOCUMENT_NOT_FOUND"),
        ("status", {"collection": "other"}, "leave collection out"),
        ("session_prompt", {}, "sessionId"),
    ],
)
def test_an_error_says_how_to_mend_the_call(agent, tool, arguments, advice):
    assert re.search(advice, agent.error(tool, **arguments))
