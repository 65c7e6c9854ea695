"""Within a minute of a deletion, no file in the data directory holds the text."""

from tests.support.conversations import Session, calling, chat, event, result
from tests.support.erasable import DOCUMENT, SECRET, a_collection, a_document
from tests.support.files import holding
from tests.support.harness import Harness
from tests.support.processes import eventually


def test_erasure_follows_a_read_that_outlasted_the_deletion(start, tmp_path):
    with start(tmp_path) as sheaf:
        delete = a_collection(sheaf)
        with sheaf.services.engine.database.read() as transaction:
            assert transaction.run("SELECT 1 FROM contents")
            delete()
            assert holding(tmp_path, SECRET)
        eventually(lambda: not holding(tmp_path, SECRET), 60)


def test_a_deletion_is_erased_though_its_server_is_killed(command):
    with command.serving() as server:
        with Harness.start(command.data_dir.parent / "caller", indexer=server.addresses["indexer"]) as sheaf:
            a_document(sheaf)()
        server.kill()
    with command.serving():
        eventually(lambda: not holding(command.data_dir, SECRET), 60)


def test_a_command_erases_before_it_ends(command, tmp_path):
    (folder := tmp_path / "notes").mkdir()
    (folder / "den.md").write_text(DOCUMENT)
    (folder / "b.md").write_text("A heron.")
    command.run("index", folder)
    assert holding(command.data_dir, SECRET)
    (folder / "den.md").unlink()
    command.run("index", folder)
    assert not holding(command.data_dir, SECRET)


def test_deletion_leaves_no_trace_in_the_data_directory(start, tmp_path):
    def holders():
        return [file for file in tmp_path.rglob("*") if file.is_file() and b"zqxvkw" in file.read_bytes()]

    with start(tmp_path) as sheaf:
        doomed, kept = Session(sheaf, id="zqxvkw-session"), Session(sheaf, chat(40), "kept")
        for number in range(12):
            secret = f"We decided that my code is zqxvkw{number}. " * 50
            doomed.append(event("user", secret), calling("zqxvkw"), result("zqxvkw", secret))
            kept.append(event("user", f"otter {number}"))
            assert sheaf.call("Retrieve", query=f"zqxvkw{number}").candidates
        assert any("zqxvkw" in summary.text for summary in doomed.summaries())
        assert holders()
        doomed.call("DeleteSession")
        assert holders() == []
        assert not sheaf.call("Retrieve", query="zqxvkw3").candidates
    with start(tmp_path) as sheaf:
        assert len(sheaf.call("Retrieve", query="otter", limit=99).candidates) == 12
