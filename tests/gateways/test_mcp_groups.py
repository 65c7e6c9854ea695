"""What the MCP server's list of tools costs, and what it takes beyond what it lists."""

import json
import re

import pytest

from sheaf_assembler.budget.tokenizers import TOKENIZERS, counter
from tests.gateways.agent import over_stdio
from tests.support.processes import write_folder

DOCUMENTS = {"collect_context", "read", "search", "status"}
DEEP = "/".join(["2026년 상반기 사업 계획과 예산 집행 내역"] * 4)
FILES = {
    "a.md": "An otter, an otter.",
    f"{DEEP}/회의록.md": "# 수달 조사 결과\n\nThe otter was seen at the weir.",
    "z.md": "Otter.",
}


def cost(tools):
    """In JSON's longer form, with spaces."""
    listed = [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]
    return counter("o200k_base")(json.dumps(listed))


@pytest.fixture(scope="module")
def agent(tmp_path_factory):
    home = tmp_path_factory.mktemp("mcp")
    # A pattern that matches nothing adds a notice to each result.
    options = ("--tools", "documents", "--exclude", "drafts/from/the/year/before/last/**" * 3)
    with over_stdio(home / "data", "--from", write_folder(home / "notes", FILES), *options) as agent:
        agent.await_indexing()
        yield agent


def test_the_documents_group_is_light_and_alone(agent):
    assert {tool.name for tool in agent.tools()} == DOCUMENTS
    assert cost(agent.tools()) <= 1400
    assert "choose from collect_context, read" in agent.error("retrieve", query="otter")


def test_all_groups_cost_less_than_the_first_releases_twelve_tools(tmp_path):
    with over_stdio(tmp_path) as agent:
        assert len(agent.tools()) == 18
        assert cost(agent.tools()) <= 3900


def test_an_unknown_group_is_refused_with_the_choices(command):
    assert (
        "documents, notes, sessions, users"
        in command.run("mcp", "--tools", "documents,docs", status=2).stderr
    )


def test_arguments_that_are_not_listed_still_work(agent):
    assert "maxDocs" not in json.dumps([tool.input_schema for tool in agent.tools()])
    batch = agent.json(
        "collect_context", topic="otter", maxDocs=1, order="path", filter={"pathPrefix": "z.md"}
    )
    assert [document["path"] for document in batch["documents"]] == ["z.md"]


def test_empty_optional_arguments_are_as_if_absent(agent):
    empty = {"modifiedAfter": "", "pathPrefix": "", "tags": [""], "paths": [], "fields": {}}
    blank = {"filter": empty, "format": "", "maxTokens": "", "continuationToken": "", "history": None}
    assert agent.json("collect_context", topic="otter", **blank)["batch"]["matchedTotal"] == 3


@pytest.mark.parametrize("tokenizer", TOKENIZERS)
@pytest.mark.parametrize("memory", ["response_only", "both"])
def test_five_hundred_tokens_always_work(agent, tokenizer, memory):
    arguments = {"topic": "otter " + "수달 " * 300, "order": "path", "maxTokens": 500, "maxDocs": 1}
    arguments, received = arguments | {"tokenizer": tokenizer, "memoryMode": memory}, []
    while arguments:
        received.append("\n".join(agent.texts("collect_context", **arguments)))
        token = re.search(r'continuationToken(?:: |":")([\w-]+)', received[-1])
        arguments = token and {"continuationToken": token[1]}
    assert max(map(counter(tokenizer), received)) <= 500
    assert [path for path in FILES if path not in "".join(received)] == []
