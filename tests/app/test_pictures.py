"""A vault's pictures are counted once, and bury no real warning."""

import json

import pytest

from sheaf import v1
from tests.support.folders import mirror_of, pages
from tests.support.processes import Command, write_folder

COUNTED = "301 pictures and other media (300 .png, 1 .jpg)"
REAL = [("y.pdf", "NOT_TEXT"), ("z.md", "NOT_TEXT"), ("zz.md", "ENCODING")]


@pytest.fixture
def folder(tmp_path):
    files = {f"img/{number}.png": b"\x89PNG" for number in range(300)}
    files |= {"img/a.JPG": b"\xff\xd8\xff", "a.md": "An otter. ![[7.png]] ![a](img/8.png)"}
    files |= {"y.pdf": b"%PDF-", "z.md": b"\0\1\2", "zz.md": "Größere Änderungen".encode("cp1252")}
    return write_folder(tmp_path / "vault", files)


@pytest.mark.parametrize("page_size", [1, 3, 20])
@pytest.mark.parametrize(
    ("method", "view"), [("GetStatus", v1.STATUS_VIEW_WARNINGS), ("Validate", v1.VALIDATE_VIEW_WARNINGS)]
)
def test_they_are_the_last_warning(sheaf, folder, method, view, page_size):
    mirror_of(sheaf, folder).sync()
    replies = pages(sheaf, method, view=view, page_size=page_size)
    *real, pictures = [warning for reply in replies for warning in reply.warnings]
    assert [(warning.path, warning.code) for warning in real] == REAL
    assert COUNTED in pictures.message
    assert {(reply.warning_count, reply.page.total, reply.scan.skipped) for reply in replies} == {(4, 4, 303)}


def test_a_search_does_not_repeat_them_and_links_to_them_are_sound(sheaf, folder):
    mirror_of(sheaf, folder).sync()
    found = sheaf.call("SearchText", query="otter")
    assert [(warning.path, warning.code) for warning in found.warnings] == REAL
    assert (found.page.total, found.scan.skipped) == (1, 303)
    assert sheaf.call("Validate").ok


def test_indexing_gives_them_one_line(tmp_path, folder):
    command = Command(tmp_path / "data")
    pictures, *real = command.run("index", folder).stderr.splitlines()
    assert pictures == f"skipped: {COUNTED}"
    assert sorted(line.split(": ")[1] for line in real) == [path for path, _ in REAL]
    reply = json.loads(command.run("index", folder, "--json").stdout)
    assert reply["skipped"] == len(reply["skipped_files"]) == 303


def test_a_reading_command_mentions_them_only_when_they_are_new(tmp_path, folder):
    command = Command(tmp_path / "data")
    first, second = (command.run("search", "otter", "--from", folder).stderr for _ in range(2))
    assert (first.count(".png"), second.count(".png")) == (1, 0)
