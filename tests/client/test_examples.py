"""The examples, run as scripts against the real libraries."""

import io
import runpy

import pytest

from tests.support.processes import ROOT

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
