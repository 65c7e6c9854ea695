"""A pattern that matches nothing says so to a program and to an agent."""

import pytest

import sheaf_app
from tests.gateways.agent import over_stdio
from tests.support.processes import eventually, write_folder


def test_opening_a_folder_warns_at_the_callers_line(tmp_path):
    folder = write_folder(tmp_path / "notes", {"a.md": "An otter."})
    with pytest.warns(UserWarning, match=r"'\*\.rst' matches nothing") as caught:
        sheaf_app.open(folder, data_dir=tmp_path / "data", include=["*.md", "*.rst"]).close()
    assert [warning.filename for warning in caught] == [__file__]


def test_an_agent_gets_a_notice_until_a_file_matches(tmp_path):
    folder = write_folder(tmp_path / "notes", {"a.md": "An otter."})
    with over_stdio(tmp_path / "data", "--from", folder, "--include", "*.rst") as agent:
        agent.await_indexing()
        assert "'*.rst' matches nothing" in agent.texts("collect_context", topic="otter")[-1]
        write_folder(folder, {"b.rst": "A heron."})
        eventually(lambda: len(agent.texts("status")) == 1)
