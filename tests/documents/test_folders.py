"""The command and the client, with the extras and without."""

import json
import sys

import pytest

import sheaf_app
from sheaf import v1
from sheaf_indexer import extras
from tests.support.converting import write_one
from tests.support.folders import mirror_of, text_of, warnings_of
from tests.support.made import pdfs
from tests.support.processes import eventually

PAGE = "<h1>Otters</h1><p>They swim.</p>"
CODE = "def dive():\n    return 'deep'\n"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "a.pdf").write_bytes(pdfs.drawn(pdfs.lines(), pdfs.lines("A heron wades.")))
    (folder / "b.html").write_text(PAGE)
    (folder / "c.py").write_text(CODE)
    return folder


@pytest.fixture
def without_extras(monkeypatch):
    """Until its `undo`, this process cannot import the extras' libraries."""

    class Absence:
        def undo(self):
            monkeypatch.undo()
            extras.has.cache_clear()

    for module in ("pypdfium2", "tree_sitter"):
        monkeypatch.setitem(sys.modules, module, None)
    extras.has.cache_clear()
    yield (absence := Absence())
    absence.undo()


def section_of_code(sheaf):
    return sheaf.batch("dive").documents[0].passages[0].section


def test_the_command_converts_unless_it_is_told_not_to(command, folder):
    assert "3 created" in command.run("index", folder).stdout
    assert "page 2" in command.run("collect", "heron").stdout
    assert command.run("read", "b.html").stdout == "# Otters\n\nThey swim.\n"
    assert command.run("read", "b.html", "--original").stdout.strip() == PAGE
    assert json.loads(command.run("index", folder, "--no-convert", "--json").stdout)["updated"] == 1
    assert command.run("read", "b.html").stdout.strip() == PAGE
    assert "heron" in command.run("read", "a.pdf").stdout


def test_a_watched_folder_follows_a_document_that_is_saved_again(folder, tmp_path):
    with sheaf_app.open(folder, data_dir=tmp_path / "data", watch=True, convert=False) as client:
        assert client.read("b.html").content == PAGE
        (folder / "a.pdf").write_bytes(pdfs.drawn(pdfs.lines("A stork nests.")))
        eventually(lambda: client.find("stork").candidates)
        client.write({"d.html": PAGE}, convert=True)
        assert client.read("d.html").content.startswith("# Otters")


def test_without_the_extras_text_is_indexed_as_it_is_and_a_sync_says_what_they_would_add(
    sheaf, folder, without_extras
):
    report = mirror_of(sheaf, folder).sync()
    assert "sheaf-context[documents]" in report.skipped["a.pdf"]
    assert (text_of(sheaf, "b.html"), section_of_code(sheaf)) == (PAGE, "")
    assert [hint.partition(" (")[0] for hint in report.hints] == [
        "the extra sheaf-context[documents] would read 2 files",
        "the extra sheaf-context[code] would read 1 file",
    ]
    without_extras.undo()
    report = mirror_of(sheaf, folder).sync()
    assert (report.skipped, report.hints, sheaf.find("heron")) == ({}, [], ["a.pdf"])
    assert (text_of(sheaf, "b.html")[:8], section_of_code(sheaf)) == ("# Otters", "dive")


def test_what_a_program_wrote_without_the_extras_is_redone_once_they_are_there(
    start, tmp_path, without_extras
):
    with start(tmp_path) as sheaf:
        assert write_one(sheaf, "b.html", PAGE, convert=True).outcome == v1.OUTCOME_CREATED
        write_one(sheaf, "app.html", "<script>start()</script>", convert=True)
        sheaf.write({"c.py": CODE, "plain.html": PAGE})
    without_extras.undo()
    with start(tmp_path) as sheaf:
        eventually(lambda: text_of(sheaf, "b.html") != PAGE and section_of_code(sheaf))
        assert text_of(sheaf, "b.html", original=True) == text_of(sheaf, "plain.html") == PAGE
        assert warnings_of(sheaf) == [("app.html", "NOT_CONVERTED")]
