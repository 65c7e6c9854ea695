import pytest

from tests.client.conftest import client, connection  # noqa: F401
from tests.support.processes import ROOT
from tests.test_docs import blocks


@pytest.fixture(autouse=True)
def no_tracing(monkeypatch):
    """The frameworks would send their traces to their makers."""
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Runs the manual's example for an adapter on a model, and returns what it prints."""

    def run(module, model):
        monkeypatch.chdir(ROOT)
        monkeypatch.setenv("SHEAF_DATA_DIR", str(tmp_path))
        (example,) = [
            block for block in blocks("docs/frameworks.md", "python") if f"integrations.{module} " in block
        ]
        exec(example, names := {"model": model})
        names["notes"].close()
        return capsys.readouterr().out

    return run
