"""The examples, run as scripts against the real libraries."""

import asyncio
import io
import runpy

import pytest

from tests.support.processes import ROOT
from tests.support.texts import notes

QUESTION = "how do we rotate keys?"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    def example(name, *arguments):
        monkeypatch.setenv("SHEAF_DATA_DIR", str(tmp_path))
        monkeypatch.setattr("sys.argv", [name, str(ROOT / "examples/notes"), *arguments])
        defined = runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
        return capsys.readouterr().out, defined

    return example


def test_the_chat_loop_answers_long_after_its_budget_is_full(run, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"{QUESTION}\n" * 15 + "\nhow long does a restore take?\n"))
    output, _ = run("chat_loop.py")
    assert output.count("every 90 days") >= 15
    assert "about forty minutes" in output
    assert "16 turns" in output


def test_the_langchain_retriever_joins_a_chain(run, client):
    output, defined = run("langchain_retriever.py", QUESTION)
    assert "runbooks/Key rotation.md" in output.split("\n")[0]
    assert "every 90 days" in output
    client.write(notes(2))
    chain = defined["SheafRetriever"](client=client) | (
        lambda found: {each.metadata["source"] for each in found}
    )
    assert asyncio.run(chain.abatch(["otter", "zebra"])) == [set(notes(2)), set()]


def test_the_llamaindex_retriever_scores_its_nodes(run, client):
    output, defined = run("llamaindex_retriever.py", QUESTION)
    assert "runbooks/Key rotation.md" in output.split("\n")[0]
    assert "every 90 days" in output
    client.write({"a.md": "An otter.", "b.md": "An otter and a heron."})
    nodes = asyncio.run(defined["SheafRetriever"](client).aretrieve("otter heron"))
    assert [(node.metadata["source"], node.score) for node in nodes] == [("b.md", 1), ("a.md", 0.5)]
