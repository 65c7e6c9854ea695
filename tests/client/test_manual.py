"""The examples of the pages on Python and on messages."""

from tests.support.processes import ROOT
from tests.test_docs import blocks


def test_the_python_page_runs_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("SHEAF_DATA_DIR", str(tmp_path))
    exec("\n".join(blocks("docs/python.md", "python")), {})
    output = capsys.readouterr().out
    for expected in ("Key rotation.md", "BUDGET_TOO_SMALL", "'tool_call_id': 'c1'", "forty minutes"):
        assert expected in output


def test_the_page_on_messages_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SHEAF_DATA_DIR", str(tmp_path))
    exec("\n".join(blocks("docs/messages.md", "python")), {})
    output = capsys.readouterr().out
    assert ("'signature': 'c2ln'" in output, "cache_control" in output) == (True, True)
