"""Stored data keeps opening: a data directory, a backup, a note and tokens that the release made."""

import pytest

import sheaf_app
from sheaf.contract.memory_note.note import Note
from tests.release.contents import assert_is_whole
from tests.release.recorded import LATER_RELEASES, RELEASE, REPLIES, old_backup, old_data_dir, replies_of
from tests.release.recording import LEGACY, SECRET
from tests.support.files import holding
from tests.support.harness import error_of
from tests.support.measures import paths_of
from tests.support.processes import eventually


@pytest.fixture
def data_dir(tmp_path):
    return old_data_dir(tmp_path / "old")


@pytest.fixture
def upgraded(data_dir):
    with sheaf_app.open(data_dir=data_dir) as client:
        yield client


def is_parsed_anew(client):
    """The release did not take a date for a tag."""
    return bool(client.find("kiln", filter={"tags": ["2024-01-05"]}).candidates)


def test_a_data_directory_opens_whole_and_takes_writes(upgraded):
    assert_is_whole(upgraded)
    upgraded.write({"new.md": "See [[plan]]."})
    assert upgraded.status(view="documents", filter={"tags": ["clay"]}).documents[0].backlinks_count == 1
    assert upgraded.session("chat").add_user("And glaze.") == 17


@pytest.mark.parametrize("release", LATER_RELEASES, ids=lambda release: release.name)
def test_a_later_releases_data_directory_and_backup_open_whole(release, tmp_path, command):
    command.run("restore", old_backup(tmp_path / "backup", release))
    for data_dir in (old_data_dir(tmp_path / "old", release), command.data_dir):
        with sheaf_app.open(data_dir=data_dir) as client:
            assert_is_whole(client, replies_of(release))


def test_old_parses_are_redone_in_the_encoding_that_they_were_read_with(upgraded):
    eventually(lambda: is_parsed_anew(upgraded))
    assert_is_whole(upgraded)
    upgraded.write({"again.txt": LEGACY})
    assert upgraded.read("again.txt").content != upgraded.read("legacy.txt").content


def test_what_the_release_left_of_a_deleted_document_is_erased(data_dir):
    assert holding(data_dir, SECRET)
    with sheaf_app.open(data_dir=data_dir):
        eventually(lambda: not holding(data_dir, SECRET))


def test_a_ranked_walk_whose_order_is_lost_must_start_again(upgraded):
    token = REPLIES["walks"]["by relevance"]["token"]
    assert error_of(next, upgraded.collect(continuation_token=token)).reason == "TOKEN_STALE"


@pytest.mark.parametrize("name", ["by path", "long"])
def test_a_walk_goes_on_from_its_token(upgraded, name):
    walk = REPLIES["walks"][name]
    paths = walk["seen"] + paths_of(upgraded.collect(continuation_token=walk["token"]))
    assert len(paths) == len(set(paths)) == walk["total"]


def test_lists_go_on_from_their_cursors(upgraded):
    assert [m.path for m in upgraded.search(cursor=REPLIES["search"]).matches] == ["log/2.md", "log/3.md"]
    assert [d.path for d in upgraded.status(cursor=REPLIES["documents"]).documents] == [
        "log/1.md",
        "log/2.md",
    ]
    assert [c.name for c in upgraded.status(cursor=REPLIES["collections"]).collections] == ["other"]
    assert [e.sequence for e in upgraded.session("chat").events(cursor=REPLIES["events"]).events] == [16]


def test_a_backup_restores_and_is_left_as_it_was(command, tmp_path):
    backup = old_backup(tmp_path / "old.backup")
    before = backup.read_bytes()
    command.run("restore", backup)
    assert (backup.read_bytes(), list(tmp_path.glob("old.backup?*"))) == (before, [])
    assert not holding(command.data_dir, SECRET)
    with sheaf_app.open(data_dir=command.data_dir) as restored:
        assert is_parsed_anew(restored)
        assert_is_whole(restored)


@pytest.mark.parametrize("release", [RELEASE, *LATER_RELEASES], ids=lambda release: release.name)
def test_a_note_reads_and_writes_back_the_same(release):
    text = (release / "note.md").read_text()
    assert Note.from_text(text).to_text() == text


@pytest.mark.parametrize(("old", "new"), [(": 1\n---", ": 2\n---"), ('"format":1', '"format":2')])
def test_a_newer_note_is_refused_by_name(old, new):
    error = error_of(Note.from_text, (RELEASE / "note.md").read_text().replace(old, new))
    assert (error.reason, "format version 2" in error.message) == ("STORE_UNUSABLE", True)
