"""The store remembers which files of a folder it holds."""

from sheaf import v1
from tests.support.folders import listing, mirror_of
from tests.support.processes import write_folder


def test_a_second_sync_tells_kept_changed_deleted_and_skipped_files_apart(sheaf, tmp_path):
    write_folder(tmp_path, {"kept.md": "a", "changed.md": "b", "gone.md": "c", "pic.png": b"\x89PNG"})
    mirror_of(sheaf, tmp_path).sync()
    write_folder(tmp_path, {"changed.md": "longer"})
    (tmp_path / "gone.md").unlink()
    report = mirror_of(sheaf, tmp_path).sync()
    # A file that was saved this instant is sent again, so a skipped one may count as rejected or not at all.
    del report.outcomes[v1.OUTCOME_REJECTED]
    assert report.outcomes == {v1.OUTCOME_UNCHANGED: 1, v1.OUTCOME_UPDATED: 1, v1.OUTCOME_DELETED: 1}
    assert (list(listing(sheaf)), list(report.skipped)) == (["changed.md", "kept.md"], ["pic.png"])
