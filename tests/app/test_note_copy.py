import pytest

from sheaf import v1
from sheaf_app.folder.note_copy import copy_note
from tests.support.folders import mirror_of
from tests.support.processes import Command, write_folder


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "vault", {"a.md": "The otter swims.", "b.md": "The heron waits."})


def files_under(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_note_lands_in_the_folder_and_is_no_source(tmp_path, folder):
    command, before = Command(tmp_path / "data"), files_under(folder)
    for topic in ("otter", "heron otter"):
        (batch,) = command.json("collect", topic, "--from", folder, "--memory-mode", "both")
        assert batch["memory_write"]["status"] == "WRITE_STATUS_WRITTEN"
    assert batch["batch"]["total_documents"] == 2
    (loaded,) = command.json("memory", "--from", folder, "--include-note")
    assert "- The heron waits. (b.md:1)" in loaded["note"]
    assert files_under(folder) == before | {folder / batch["memory_write"]["path"]: loaded["note"].encode()}
    (folder / "a.md").unlink()
    assert "a.md (deleted)" in command.run("memory", "--from", folder).stdout


@pytest.mark.parametrize(
    ("path", "reason"),
    [
        ("ignored.md", "NOT_A_MEMORY_NOTE"),
        ("folder.md", "NOT_A_MEMORY_NOTE"),
        ("out/note.md", "INVALID_PATH"),
        ("dangling.md", "INVALID_PATH"),
        ("note.sh", "INVALID_PATH"),
        ("a.md/note.md", "UNWRITABLE"),
        ("a.md", "NOT_A_MEMORY_NOTE"),
    ],
)
def test_a_note_overwrites_nothing_and_stays_inside(sheaf, tmp_path, folder, path, reason):
    write_folder(
        folder, {"ignored.md": "sheaf_memory_note: 1", "folder.md/c.md": "c", "../outside/d.md": "d"}
    )
    (folder / "out").symlink_to(tmp_path / "outside")
    (folder / "dangling.md").symlink_to(tmp_path / "outside/new.md")
    mirror_of(sheaf, folder, exclude=["ignored.md", "dangling.md"]).sync()
    before = files_under(tmp_path)
    batch = sheaf.batch("otter", memory_mode=v1.MEMORY_MODE_BOTH, memory_path=path)
    copy_note(sheaf.services.assembler, sheaf.collection, folder, batch.memory_write)
    assert (batch.memory_write.status, batch.memory_write.reason) == (v1.WRITE_STATUS_FAILED, reason)
    assert batch.documents[0].path == "a.md"
    assert files_under(tmp_path) == before
