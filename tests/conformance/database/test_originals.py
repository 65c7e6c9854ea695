"""Converted files' own bytes, and files that are sent in pieces."""

import base64
import hashlib
import random
import time

from sheaf import Client, v1
from sheaf_indexer.store import backup, retention
from tests.support.converting import write_one
from tests.support.folders import mirror_of, text_of
from tests.support.made import office
from tests.support.made.containers import unzipped, zipped
from tests.support.processes import eventually

WORD = office.word("An otter swims.")


def database_of(sheaf):
    return sheaf.services.engine.database


def count(sheaf, table):
    with database_of(sheaf).read() as transaction:
        sql = f"SELECT COUNT(*) FROM {table} JOIN collections ON id = collection WHERE name = ?"
        return transaction.run(sql, sheaf.collection.encode())[0][0]


def send(sheaf, start, end, content=WORD, path="a.docx", **piece):
    piece = {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content), "offset": start} | piece
    return write_one(sheaf, path, content[start:end], piece=piece)


def test_pieces_may_be_repeated_and_the_file_appears_only_with_the_last(sheaf):
    for start, end in [(0, 100), (0, 100), (50, 900)]:
        assert send(sheaf, start, end).outcome == v1.OUTCOME_PARTIAL
    assert sheaf.find("otter") == []
    assert send(sheaf, 900, None).outcome == v1.OUTCOME_CREATED
    assert send(sheaf, 900, None).outcome == send(sheaf, 0, 100).outcome == v1.OUTCOME_UNCHANGED
    assert sheaf.call("ReadDocument", path="a.docx").sha256 == hashlib.sha256(WORD).hexdigest()
    assert count(sheaf, "pieces") == 0


def test_pieces_that_do_not_make_the_file_are_refused(sheaf):
    assert "an earlier piece of it is missing" in send(sheaf, 100, 200).message
    assert "64 hex digits" in send(sheaf, 0, 100, sha256="abc").message
    assert "end within" in send(sheaf, 0, 100, size=99).message
    assert "128 MiB" in send(sheaf, 0, 100, size=(128 << 20) + 1).message
    assert "8 MiB" in send(sheaf, 0, 100, path="a.txt", size=9 << 20).message
    assert "do not join" in send(sheaf, 0, None, sha256="0" * 64).message
    assert (count(sheaf, "pieces"), sheaf.call("GetStatus").document_count) == (0, 0)


def test_pieces_go_with_their_path_or_after_an_hour(sheaf, monkeypatch):
    for path in ("a.docx", "b.docx"):
        send(sheaf, 0, 100, path=path)
    sheaf.write({"a.docx": None})
    retention.prune(database_of(sheaf))
    assert count(sheaf, "pieces") == 1
    later = time.time() + 3700
    monkeypatch.setattr(time, "time", lambda: later)
    retention.prune(database_of(sheaf))
    assert count(sheaf, "pieces") == 0


def test_the_client_and_a_sync_send_a_large_file_in_pieces(sheaf, tmp_path):
    picture = random.Random(0).randbytes(9 << 20)
    large = zipped(unzipped(WORD) | {"word/media/picture.png": picture})
    page = f'<p>A heron.</p><img src="data:image/png;base64,{base64.b64encode(picture).decode()}">'
    with Client(
        sheaf.address("assembler"), indexer=sheaf.address("indexer"), collection=sheaf.collection
    ) as client:
        results = client.write(
            {"a.md": "Text.", "b.docx": large, "c.html": page, "d.pdf": "text " * (2 << 20)}
        )
        assert [result.reason for result in results] == ["", "", "LIMIT_EXCEEDED", "LIMIT_EXCEEDED"]
    (tmp_path / "c.html").write_text(page)
    assert mirror_of(sheaf, tmp_path).sync().outcomes[v1.OUTCOME_CREATED] == 1
    assert (text_of(sheaf, "b.docx"), text_of(sheaf, "c.html")) == ("An otter swims.\n", "A heron.\n")
    assert text_of(sheaf, "c.html", original=True, start_offset=len(page) - 50) == page[-50:]
    sheaf.write({"b.docx": None, "c.html": "Replaced."})
    assert count(sheaf, "originals") == count(sheaf, "pieces") == 0


def test_a_newer_converter_redoes_the_text_from_a_restored_backup(start, tmp_path):
    with start(tmp_path / "old") as old:
        old.write({"a.docx": WORD})
        with database_of(old).write() as transaction:
            transaction.run("UPDATE contents SET content = ?", b"An 0tter sw1ms.\n")
        backup.back_up(database_of(old), tmp_path / "backup")
    with start(tmp_path / "new") as new:
        backup.restore(database_of(new), tmp_path / "backup", overwrite=False)
        assert text_of(new, "a.docx") == "An 0tter sw1ms.\n"
        with database_of(new).write() as transaction:
            transaction.run("UPDATE files SET parser = parser - 1")
    with start(tmp_path / "new") as new:
        eventually(lambda: text_of(new, "a.docx") == "An otter swims.\n")
        assert new.find("swims") == ["a.docx"]


def test_a_write_that_was_unchanged_until_another_came_between_is_still_converted(sheaf):
    sheaf.write({"a.docx": WORD})
    writes = [v1.DocumentWrite(path="a.docx", delete=True), v1.DocumentWrite(path="a.docx", content=WORD)]
    results = sheaf.call("WriteDocuments", writes=writes).results
    assert [result.outcome for result in results] == [v1.OUTCOME_DELETED, v1.OUTCOME_CREATED]
    assert (text_of(sheaf, "a.docx"), sheaf.find("otter")) == ("An otter swims.\n", ["a.docx"])
