"""`sheaf_app.open`."""

import os
import random
import subprocess
import sys
import tempfile

import pytest

import sheaf_app
from tests.support.harness import reason_of
from tests.support.measures import paths_of
from tests.support.processes import eventually, finished, write_folder


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "notes", {"a.md": "An otter.", "drafts/b.md": "Another otter."})


def test_a_folder_is_whole_on_opening_and_sessions_outlive_the_client(folder, tmp_path):
    with sheaf_app.open(folder, data_dir=tmp_path / "data", exclude=["drafts"]) as sheaf:
        assert paths_of(sheaf.collect("otter", memory_mode="both")) == ["a.md"]
        assert "An otter." in (folder / "memory/context_memory_snapshot.v1.md").read_text()
        sheaf.session("chat").add_user("Hello")
    (folder / "a.md").unlink()
    with sheaf_app.open(folder, data_dir=tmp_path / "data", watch=True) as sheaf:
        assert paths_of(sheaf.collect("otter")) == ["drafts/b.md"]
        assert sheaf.session("chat").messages() == [{"role": "user", "content": "Hello"}]
        write_folder(folder, {"c.md": "A heron."})
        eventually(lambda: sheaf.find("heron").candidates)


def test_it_needs_no_folder_but_refuses_a_missing_one(tmp_path):
    with sheaf_app.open(data_dir=tmp_path / "data") as sheaf:
        sheaf.write({"a.md": "An otter."})
        assert paths_of(sheaf.collect("otter")) == ["a.md"]
    assert reason_of(sheaf_app.open, tmp_path / "gone", data_dir=tmp_path / "data") == "UNREADABLE"


def test_it_leaves_the_programs_random_numbers_alone(folder, tmp_path):
    with sheaf_app.open(folder, data_dir=tmp_path / "data") as sheaf:
        before = random.getstate()
        assert paths_of(sheaf.collect("otter"))
        assert random.getstate() == before


@pytest.mark.parametrize("watch", [False, True])
def test_a_script_that_never_closes_it_ends_cleanly(folder, tmp_path, watch):
    script = f"import sheaf_app; print(sheaf_app.open('notes', watch={watch}).find('otter').matched_total)"
    # Short, or the sockets would go elsewhere.
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        process = subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=tmp_path,
            env={**os.environ, "SHEAF_DATA_DIR": "data", "TMPDIR": temporary},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        result = finished(process)
        assert (result.stdout, result.stderr, os.listdir(temporary)) == ("2\n", "", [])  # noqa: PTH208
