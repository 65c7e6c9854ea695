"""A filter that matches nothing says so, which a query that matches nothing must not."""

import pytest

from tests.gateways.agent import over_stdio
from tests.support.processes import Command, write_folder


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_folder(tmp_path_factory.mktemp("filters") / "notes", {"a.md": "An otter. #river"})


@pytest.fixture(scope="module")
def agent(folder):
    with over_stdio(folder.parent / "agent", "--from", folder) as agent:
        agent.await_indexing()
        yield agent


@pytest.mark.parametrize("words", [("search", "heron"), ("validate",), ("status",), ("collect", "heron")])
def test_the_command_says_so(folder, words):
    def said(tag):
        ran = Command(folder.parent / "data").run(*words, "--from", folder, "--tag", tag)
        return ran.stdout + ran.stderr

    assert "filter matches none" in said("sea")
    assert "filter" not in said("river")


@pytest.mark.parametrize(
    ("tool", "arguments", "part"),
    [
        ("search", {"query": "heron"}, "scan"),
        ("validate", {}, "scan"),
        ("status", {}, "scan"),
        ("collect_context", {"topic": "heron", "format": "structured"}, "batch"),
    ],
)
def test_a_tool_says_so(agent, tool, arguments, part):
    assert agent.json(tool, **arguments, filter={"tags": ["sea"]})[part]["filterMatchesNothing"]
    assert not agent.json(tool, **arguments, filter={"tags": ["river"]})[part].get("filterMatchesNothing")


def test_a_prompt_says_so(agent):
    def said(tag):
        return agent.texts("collect_context", topic="heron", format="prompt", filter={"tags": [tag]})

    assert (said("sea"), said("river")) == (["The filter matches no document."], ["Nothing matches."])
