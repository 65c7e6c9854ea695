"""The caps on all the text of an MCP result."""

import json
import re
from contextlib import ExitStack

import pytest

from sheaf_assembler.budget.tokenizers import TOKENIZERS, counter
from tests.gateways.agent import over_stdio
from tests.support.measures import chars
from tests.support.probes import writes_held
from tests.support.processes import Command, write_folder
from tests.support.texts import notes

FILES = notes(6, paragraphs=6) | {
    "회의/수달 🧭.md": "# 수달\n\n" + 'The otter "수달은" 강에 산다 🧭 \\ <|endoftext|>. ' * 60,
    "code.py": 'otter = {"a": "\\n"}\n' * 100,
}
CAPS = [{"maxOutputChars": 1500}, {"maxOutputChars": 4000}] + [
    {"maxTokens": tokens, "tokenizer": name}
    for name in TOKENIZERS
    for tokens in (800 if name == "estimate" else 500, 1500)
]
# What JSON spells longest, and what a tokenizer counts lowest.
HOSTILE = {"slashes": "\\", "quotes": '"', "controls": "\x1b", "emoji": "🧭", "tabs": "\t", "lines": "\n"}


def hostile_text(piece):
    return f"otter {piece * 2000} " * 100


@pytest.fixture(scope="module", params=["indexed", "indexing"])
def agent(request, tmp_path_factory):
    home = tmp_path_factory.mktemp("mcp")
    folder = write_folder(home / "notes", FILES)
    with ExitStack() as stack:
        if request.param == "indexing":
            # Indexing cannot end while the store is held, as if the folder were endless.
            Command(home / "data").run("status", "--from", folder)
            write_folder(folder, {"late.md": "A grebe."})
            stack.enter_context(writes_held(home / "data"))
        with over_stdio(home / "data", "--from", folder) as agent:
            agent.is_indexing = request.param == "indexing"
            if not agent.is_indexing:
                agent.await_indexing()
            yield agent
            stack.close()


@pytest.mark.parametrize("form", ["structured", "prompt"])
@pytest.mark.parametrize("cap", CAPS, ids=lambda cap: "-".join(map(str, cap.values())))
def test_each_result_of_a_walk_fits_with_its_token_and_any_notice(agent, cap, form):
    if agent.is_indexing and form == "structured" and cap.get("maxTokens") == 500:
        pytest.skip("so small a batch has its request stored, which would wait for the store")
    # A note would wait for the store.
    memory = "response_only" if agent.is_indexing else "both"
    arguments, paths = {"topic": "otter", "format": form, "maxDocs": 5, "memoryMode": memory, **cap}, []
    while arguments:
        texts = agent.texts("collect_context", **arguments)
        received = "\n".join(texts)
        assert ("Still indexing" in received) == agent.is_indexing
        if "maxTokens" in cap:
            assert counter(cap["tokenizer"])(received) <= cap["maxTokens"]
        else:
            assert chars(received) <= cap["maxOutputChars"]
        if form == "prompt":
            paths += set(re.findall(r"^\[(.+?):\d+", texts[0], re.MULTILINE))
        else:
            paths += [document["path"] for document in json.loads(texts[0])["documents"]]
        token = re.search(r'continuationToken(?:: |":")([\w-]+)', received)
        arguments = token and {"continuationToken": token[1]}
    assert sorted(paths) == sorted(FILES)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    home = tmp_path_factory.mktemp("mcp")
    files = {f"{name}/{n}.txt": hostile_text(piece) for name, piece in HOSTILE.items() for n in range(2)}
    with over_stdio(home / "data", "--from", write_folder(home / "notes", files)) as agent:
        agent.await_indexing()
        yield agent


@pytest.mark.parametrize("name", HOSTILE)
def test_no_result_passes_256_kib(hostile, name):
    most, text = 10**12, hostile_text(HOSTILE[name])
    events = [{"role": "user", "content": text[:20_000]}] * 8 + [{"role": "user", "content": text}]
    hostile.json("session_append", sessionId=name, events=events)
    within = {"filter": {"pathPrefix": name}}
    collecting = {"topic": "otter", "maxOutputChars": most, "maxCharsPerDoc": most, **within}
    for tool, arguments in [
        ("collect_context", {**collecting, "memoryMode": "both"}),
        ("collect_context", {**collecting, "format": "prompt"}),
        ("load_memory", {"maxOutputChars": most, "includeNote": True}),
        ("read", {"path": f"{name}/0.txt", "maxChars": most}),
        ("search", {"query": "otter", "maxResults": most, "maxChars": most, **within}),
        ("retrieve", {"query": "otter", "limit": most}),
        ("session_events", {"sessionId": name, "maxChars": most}),
        ("session_read", {"sessionId": name, "sequence": 9, "maxChars": most}),
        ("session_prompt", {"sessionId": name, "maxTokens": most}),
        ("session_describe", {"sessionId": name, "maxTokens": most}),
    ]:
        result = hostile.result(tool, **arguments)
        assert not result.is_error, (tool, result.content)
        # With all but ASCII escaped, as the SDK sends it over HTTP.
        assert len(json.dumps(result.model_dump(by_alias=True, exclude_none=True))) <= 256 << 10, tool
