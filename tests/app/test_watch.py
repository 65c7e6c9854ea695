import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from sheaf import SheafError
from sheaf_app.folder.watcher import watch
from tests.support.folders import listing, mirror_of
from tests.support.processes import Command, eventually, finished, write_folder


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "vault", {"a.md": "amber"})


@pytest.fixture
def syncs(sheaf, folder):
    """What a running watch has yielded so far."""
    stop, seen = threading.Event(), []
    with ThreadPoolExecutor() as pool:
        running = pool.submit(seen.extend, watch(mirror_of(sheaf, folder), stop, lambda *_: None))
        try:
            # After its second sync, a watch depends on events.
            eventually(lambda: len(seen) >= 2)
            yield seen
        finally:
            stop.set()
        running.result()


def test_saves_moves_and_deletions_are_followed(sheaf, folder, syncs):
    write_folder(folder, {"a.md": "coral"})
    eventually(lambda: sheaf.find("coral") == ["a.md"])
    write_folder(folder, {"new/deep/b.md": "ferry"})
    eventually(lambda: sheaf.find("ferry") == ["new/deep/b.md"])
    (folder / "new").rename(folder / "done")
    eventually(lambda: sheaf.find("ferry") == ["done/deep/b.md"])
    write_folder(folder, {"done/deep/b.md": "barge"})
    eventually(lambda: sheaf.find("barge") == ["done/deep/b.md"])
    write_folder(folder, {".sheafignore": "done/"})
    (folder / "a.md").unlink()
    eventually(lambda: not listing(sheaf))
    assert not any(isinstance(sync, SheafError) for sync in syncs)


def test_a_folder_that_goes_away_is_reported_and_picked_up_again(sheaf, folder, syncs):
    folder.rename(folder.with_name("away"))
    eventually(lambda: isinstance(syncs[-1], SheafError))
    assert list(listing(sheaf)) == ["a.md"]
    shutil.copytree(folder.with_name("away"), folder)
    write_folder(folder, {"b.md": "ferry"})
    eventually(lambda: sheaf.find("ferry") == ["b.md"])


def test_another_process_searches_what_the_command_watches(tmp_path, folder):
    command = Command(tmp_path / "data")
    with command.spawn("index", folder, "--watch") as process:
        try:
            assert "1 created" in process.stdout.readline()
            write_folder(folder, {"a.md": "coral"})
            assert "1 updated" in process.stdout.readline()
            assert command.run("search", "coral").stdout == "a.md:1:1: coral\n"
        finally:
            process.terminate()
        finished(process)


def test_a_hidden_folder_that_a_pattern_names_is_followed(sheaf, folder):
    stop = threading.Event()
    syncs = watch(mirror_of(sheaf, folder, include=[".github/**"]), stop, lambda *_: None)
    assert next(syncs).unmatched == next(syncs).unmatched == [("include", ".github/**")]
    # The scan that a watch makes now and then would find the file too, but only after this.
    deadline = threading.Timer(20, stop.set)
    deadline.start()
    try:
        write_folder(folder, {".github/ci/run.yml": "ferry", ".obsidian/a.md": "ferry"})
        assert next(report for report in syncs if report.results).unmatched == []
        assert list(listing(sheaf)) == [".github/ci/run.yml"]
    finally:
        deadline.cancel()
        syncs.close()
