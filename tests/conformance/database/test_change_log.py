"""An index that is behind is brought up to date from the change log."""

import shutil

from tests.support.texts import notes

QUERY = "otter willow survey"


def test_an_index_that_fell_behind_catches_up(start, tmp_path):
    data_dir = tmp_path / "data"
    with start(data_dir) as sheaf:
        sheaf.write(notes(5))
        shutil.copytree(data_dir / "index", tmp_path / "old")
        sheaf.write({"notes/000.md": None, "notes/001.md": "heron", "new.md": "otter"})
        before = sheaf.ranking(QUERY)
    shutil.rmtree(data_dir / "index")
    (tmp_path / "old").rename(data_dir / "index")
    with start(data_dir) as sheaf:
        assert sheaf.ranking(QUERY) == before
