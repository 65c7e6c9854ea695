"""A backup is taken from either database, and restores into it."""

from sheaf_indexer.store import backup
from tests.support.conversations import Session, chat
from tests.support.folders import listing
from tests.support.harness import reason_of
from tests.support.texts import notes


def test_a_collection_goes_back_to_its_backup_only_when_told(sheaf, tmp_path):
    database, file = sheaf.services.engine.database, tmp_path / "backup"
    sheaf.write(notes(30) | {"home.md": "[[000]]"})
    session = Session(sheaf, chat(3))

    def contents():
        return listing(sheaf), sheaf.ranking("otter"), session.events()

    before = contents()
    backup.back_up(database, file, sheaf.collection)
    sheaf.write({"home.md": None, "later.md": "An otter."})
    session.append(*chat(1))
    assert reason_of(backup.restore, database, file, overwrite=False) == "INVALID_ARGUMENT"
    assert "later.md" in listing(sheaf)
    backup.restore(database, file, overwrite=True)
    assert contents() == before
