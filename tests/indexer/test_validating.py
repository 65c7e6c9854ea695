import pytest

from sheaf import v1
from sheaf_indexer.browse import validation
from tests.support.folders import issues_of, pages
from tests.support.harness import reason_of

GUIDE = '# Set up: step 1\n\n## Notes\n\n## Notes\n\n## 설치 방법\n\n## Named {#own}\n\n<a id="spot"></a>\n'


def test_each_broken_thing_is_reported_on_its_line(sheaf):
    text = "---\ntitle: A\n---\n[a](gone.md)\n[[Gone]]\r\n![i](gone.png)\r[a](g.md#no)\n[[g#^no]]\n[a](#no)\n"
    sheaf.write({"a.md": text, "g.md": GUIDE})
    codes = ["BROKEN_LINK", "BROKEN_WIKILINK", "BROKEN_LINK", *["BROKEN_ANCHOR"] * 3]
    assert issues_of(sheaf) == [("a.md", line, code) for line, code in enumerate(codes, 4)]
    sheaf.write({"gone.md": "back"})
    assert [line for _, line, _ in issues_of(sheaf)] == [6, 7, 8, 9]


@pytest.mark.parametrize(
    "text",
    [
        "`[[Gone]]` and ``[a](gone.md)``",
        "```\n[[Gone]]\n```",
        "- item\n\n  ~~~\n  [a](gone.md)\n  ~~~",
        "    [[Gone]]",
        "$[[1, 2]]$\n\n$$\nf[x](y)\n$$",
        "<!-- [a](gone.md) -->",
        "\\[[Gone]]",
        "[a](https://example.test/x) [b](mailto:a@example.test) <b@example.test> [c](//example.test)",
        "[a](g.md#set-up-step-1) [b](g.md#notes-1) [c](g.md#설치-방법) [d](g.md#own) [e](g.md#spot) [f](#)",
        "[[g#Set up step 1]] [[g#Set up: step 1#Notes]] [a](g.md#설치%20방법)",
        "[a](src/run.py#L3) [b](src)",
    ],
)
def test_what_is_sound_or_stands_in_code_is_no_issue(sheaf, text):
    sheaf.write({"a.md": f"{text}\n\n[[Control]]\n", "g.md": GUIDE, "src/run.py": "pass"})
    assert issues_of(sheaf) == [("a.md", text.count("\n") + 3, "BROKEN_WIKILINK")]


def test_a_link_that_cannot_be_checked_is_a_warning(sheaf):
    sheaf.write({"a.md": "[a](../outside.md) [b](.github/ci.yml)"})
    reply = sheaf.call("Validate", view=v1.VALIDATE_VIEW_WARNINGS)
    assert reply.ok
    assert [warning.code for warning in reply.warnings] == ["UNCHECKED_LINK"] * 2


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


@pytest.mark.parametrize("count", [250, 777])
def test_pages_give_each_issue_once_from_one_run(sheaf, count, monkeypatch):
    runs, whole_run = [], validation._whole_run
    monkeypatch.setattr(validation, "_whole_run", lambda *given: runs.append(1) or whole_run(*given))
    sheaf.write({"a.md": "[[gone]]\n" * count})
    assert [line for _, line, _ in issues_of(sheaf, page_size=70)] == list(range(1, count + 1))
    assert len(runs) == 1


def test_a_run_stops_at_ten_thousand_issues(sheaf):
    sheaf.write({"a.md": "[[gone]]\n" * 10_001})
    reply = sheaf.call("Validate")
    assert (reply.issue_count, reply.scan.complete) == (10_000, False)


def test_a_memory_note_is_stale_once_a_source_changes(sheaf):
    sheaf.write({"a.md": "The otter swims."})
    sheaf.walk("otter", memory_mode=v1.MEMORY_MODE_BOTH, memory_path="m.md")
    assert issues_of(sheaf) == []
    sheaf.write({"a.md": "The otter sleeps."})
    assert issues_of(sheaf) == [("m.md", 1, "STALE_MEMORY")]
    sheaf.walk("otter", memory_mode=v1.MEMORY_MODE_BOTH, memory_path="m.md")
    assert issues_of(sheaf) == []


def test_a_long_run_has_checkpoints_within_one_document(sheaf, monkeypatch):
    steps = []
    monkeypatch.setattr(validation, "checkpoint", lambda: steps.append(1))
    sheaf.write({"a.md": "[[a]]\n" * 50})
    assert sheaf.call("Validate").ok
    assert len(steps) >= 50
