"""`sheaf_app.open`."""

import os
import random
import subprocess
import sys
import tempfile
import textwrap

import pytest

import sheaf_app
from tests.support.files import holding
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


def output_of(script, cwd):
    """Runs a program that has to exit by itself, with no complaint and no temporary file left."""
    # Short, or the sockets would go elsewhere.
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        process = subprocess.Popen(
            [sys.executable, "-c", textwrap.dedent(script)],
            cwd=cwd,
            env={**os.environ, "SHEAF_DATA_DIR": "data", "TMPDIR": temporary},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        result = finished(process)
        assert (result.stderr, os.listdir(temporary)) == ("", [])  # noqa: PTH208
    return result.stdout


@pytest.mark.parametrize("watch", [False, True])
def test_a_script_that_never_closes_it_ends_cleanly(folder, tmp_path, watch):
    script = f"import sheaf_app; print(sheaf_app.open('notes', watch={watch}).find('otter').matched_total)"
    assert output_of(script, tmp_path) == "2\n"


def test_a_script_that_never_closes_it_keeps_what_it_wrote_and_erases_what_it_deleted(tmp_path):
    script = """
        import sheaf_app
        from sheaf_indexer.maintenance import worker

        worker._ROUND_SECONDS = 1000  # leaves the erasure to the last round, at exit
        notes = sheaf_app.open()
        notes.write({"kept.md": "An otter.", "deleted.md": "An otter at zanzibarquux."})
        notes.delete("deleted.md")
    """
    output_of(script, tmp_path)
    assert not holding(tmp_path / "data", "zanzibarquux")
    with sheaf_app.open(data_dir=tmp_path / "data") as sheaf:
        assert paths_of(sheaf.collect("otter")) == ["kept.md"]


def test_a_script_may_end_while_its_watcher_syncs(folder, tmp_path):
    script = """
        import pathlib, threading, sheaf_app
        from sheaf_app.folder import sync

        notes = sheaf_app.open("notes", watch=True)
        reading, read = threading.Event(), sync._read
        sync._read = lambda *file: (reading.set(), threading.main_thread().join(), read(*file))[-1]
        pathlib.Path("notes/c.md").write_text("A third otter.")
        reading.wait()
    """
    output_of(script, tmp_path)
    with sheaf_app.open(folder, data_dir=tmp_path / "data") as sheaf:
        assert sheaf.find("otter").matched_total == 3
