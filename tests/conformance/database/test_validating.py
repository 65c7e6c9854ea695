"""Validation reads the links, outlines and notes that the store holds."""

from sheaf import v1
from tests.support.folders import issues_of, pages
from tests.support.harness import reason_of


def test_each_broken_thing_is_reported_on_its_line(sheaf):
    text = "---\ntitle: A\n---\n[a](gone.md)\n[[Gone]]\r\n![i](gone.png)\r[a](g.md#no)\n[[g#^no]]\n[a](#no)\n"
    sheaf.write({"a.md": text, "g.md": "# Set up\n\n## Notes\n"})
    codes = ["BROKEN_LINK", "BROKEN_WIKILINK", "BROKEN_LINK", *["BROKEN_ANCHOR"] * 3]
    assert issues_of(sheaf) == [("a.md", line, code) for line, code in enumerate(codes, 4)]
    sheaf.write({"gone.md": "back"})
    assert [line for _, line, _ in issues_of(sheaf)] == [6, 7, 8, 9]


def test_every_page_repeats_the_verdict_of_the_whole_run(sheaf):
    sheaf.write({"a.md": "[[gone]]\n" * 45, "fine/b.md": "[[a]]"})
    replies = pages(sheaf, "Validate")
    assert [len(reply.issues) for reply in replies] == [20, 20, 5]
    assert {(r.HasField("ok"), r.ok, r.page.total, r.scan.documents) for r in replies} == {
        (True, False, 45, 2)
    }
    summary = sheaf.call("Validate", view=v1.VALIDATE_VIEW_SUMMARY)
    assert (summary.issue_count, summary.issues) == (45, [])
    assert sheaf.call("Validate", filter=v1.Filter(path_prefix="fine")).ok
    sheaf.write({"a.md": "[[gone]]\n" * 44})
    assert reason_of(sheaf.call, "Validate", cursor=replies[0].page.next_cursor) == "TOKEN_STALE"


def test_a_memory_note_is_stale_once_a_source_changes(sheaf):
    sheaf.write({"a.md": "The otter swims."})
    sheaf.walk("otter", memory_mode=v1.MEMORY_MODE_BOTH, memory_path="m.md")
    assert issues_of(sheaf) == []
    sheaf.write({"a.md": "The otter sleeps."})
    assert issues_of(sheaf) == [("m.md", 1, "STALE_MEMORY")]
    sheaf.walk("otter", memory_mode=v1.MEMORY_MODE_BOTH, memory_path="m.md")
    assert issues_of(sheaf) == []
