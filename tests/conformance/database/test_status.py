import pytest

from sheaf import SheafError, v1
from tests.support.folders import listing, pages
from tests.support.measures import chars, json_of


def test_the_entrypoint_is_the_best_one_present(sheaf):
    for path in ("index.md", "README.md", "CURRENT.md"):
        sheaf.write({path: "start", "docs/index.md": "docs"})
        assert sheaf.call("GetStatus").entrypoint == path
    reply = sheaf.call("GetStatus", filter=v1.Filter(path_prefix="docs/"))
    assert (reply.entrypoint, reply.document_count, reply.documents) == ("docs/index.md", 1, [])


def test_documents_come_in_the_order_of_their_bytes_inside_the_cap(sheaf):
    paths = [f"{start}{n}.md" for start in ("🧭", "ｚ", "a/", "a-", "Z") for n in range(9)]
    sheaf.write(dict.fromkeys(paths, "#clay"))
    replies = pages(sheaf, "GetStatus", view=v1.STATUS_VIEW_DOCUMENTS, max_chars=600)
    assert [item.path for reply in replies for item in reply.documents] == sorted(paths, key=str.encode)
    assert max(chars(json_of(reply)) for reply in replies) <= 600
    assert {(reply.page.total, reply.scan.documents) for reply in replies} == {(45, 45)}


def test_a_cap_too_small_for_one_item_names_one_that_works(sheaf):
    sheaf.write({"a.md": "a", "b.md": "b"})
    with pytest.raises(SheafError) as raised:
        listing(sheaf, max_chars=20)
    assert list(listing(sheaf, max_chars=int(raised.value.metadata["minimum"]))) == ["a.md", "b.md"]


def test_a_cursor_outlives_the_document_it_follows(sheaf):
    sheaf.write(dict.fromkeys(["a.md", "b.md", "c.md"], "text"))
    cursor = sheaf.call("GetStatus", view=v1.STATUS_VIEW_DOCUMENTS, page_size=2).page.next_cursor
    sheaf.write({"b.md": None})
    assert [item.path for item in sheaf.call("GetStatus", cursor=cursor).documents] == ["c.md"]


def test_a_page_may_end_between_the_warnings_of_one_file(sheaf):
    sheaf.write(dict.fromkeys(["a.md", "b.md"], "---\ntitle: 창고: 정리\n---\n".encode("cp949")))
    replies = pages(sheaf, "GetStatus", view=v1.STATUS_VIEW_WARNINGS, page_size=1)
    assert [(warning.path, warning.code) for reply in replies for warning in reply.warnings] == [
        (path, code) for path in ("a.md", "b.md") for code in ("ENCODING", "FRONT_MATTER")
    ]


def test_pages_of_warnings_run_on_past_the_rows_read_at_once(sheaf):
    paths = [f"{n:03}.md" for n in range(300)]
    sheaf.write(dict.fromkeys(paths, "---\na: [b\n---\nAn otter."))
    replies = pages(sheaf, "GetStatus", view=v1.STATUS_VIEW_WARNINGS)
    assert [warning.path for reply in replies for warning in reply.warnings] == paths
    assert {reply.page.total for reply in replies} == {300}
