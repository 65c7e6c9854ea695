"""Lists of collections."""

from sheaf import v1
from tests.support.folders import pages
from tests.support.harness import Harness, reason_of


def test_a_cursor_of_the_collections_is_signed(sheaf, fresh):
    for harness in (sheaf, fresh(), fresh()):
        harness.write({})
    cursor = sheaf.call("ListCollections", collection="", page_size=1).next_cursor
    assert sheaf.call("ListCollections", collection="", cursor=cursor).collections
    for forged in ("YWFh", cursor[:3] + ("A" if cursor[3] != "A" else "B") + cursor[4:], cursor[:-4]):
        assert reason_of(sheaf.call, "ListCollections", collection="", cursor=forged) == "TOKEN_INVALID"


def test_collections_are_listed_also_from_one_that_does_not_exist(start, tmp_path):
    with start(tmp_path) as sheaf:
        for name in "bca":
            Harness(sheaf.services, name).write({"a.md": name})
        replies = pages(sheaf, "GetStatus", view=v1.STATUS_VIEW_COLLECTIONS, page_size=2)
        assert [item.name for reply in replies for item in reply.collections] == ["a", "b", "c"]
        assert reason_of(sheaf.call, "GetStatus") == "COLLECTION_NOT_FOUND"
