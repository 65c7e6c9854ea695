"""The examples of the page on Python."""

from tests.support.processes import ROOT
from tests.test_docs import blocks


def test_the_python_page_runs_in_order(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    monkeypatch.setenv("SHEAF_DATA_DIR", str(tmp_path))
    exec("\n".join(blocks("docs/python.md", "python")), {})
    output = capsys.readouterr().out
    for expected in ("Key rotation.md", "BUDGET_TOO_SMALL", "'tool_call_id': 'c1'", "forty minutes"):
        assert expected in output
