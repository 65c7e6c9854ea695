"""The SQLite that comes with Python may be too old for the store's statements."""

from sheaf_indexer.bootstrap import STORE_FILE
from tests.support.harness import Harness, error_of


def test_an_old_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr("sqlite3.sqlite_version_info", (3, 34, 1))
    assert "3.35 or later" in error_of(Harness.start, tmp_path).message
    assert not (tmp_path / STORE_FILE).exists()
