"""A read finds the stored text, and its cursor follows that document alone."""

import pytest

from tests.support.folders import text_of
from tests.support.harness import reason_of


def test_a_passage_reopens_at_its_offset(sheaf):
    sheaf.write({"a.md": "---\ntitle: 🧭\n---\r\n" + "🧭 Filler here. " * 200 + "\n\n## Otter\n\nAn otter."})
    passage = sheaf.batch("otter").documents[0].passages[-1]
    page = sheaf.call("ReadDocument", path="a.md", start_offset=passage.start_offset)
    assert (page.content, page.start_line) == (passage.text, passage.start_line)


@pytest.mark.parametrize("change", ["abcdeF", None])
def test_a_cursor_goes_stale_only_with_its_own_document(sheaf, change):
    sheaf.write({"a.md": "abcdef"})
    cursor = sheaf.call("ReadDocument", path="a.md", max_chars=3).next_cursor
    sheaf.write({"b.md": "other", "a.md": "abcdef"})
    assert text_of(sheaf, "", cursor=cursor) == "def"
    assert reason_of(text_of, sheaf, "b.md", cursor=cursor) == "TOKEN_INVALID"
    sheaf.write({"a.md": change})
    assert reason_of(text_of, sheaf, "", cursor=cursor) == "TOKEN_STALE"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"path": "b.md"}, "DOCUMENT_NOT_FOUND"),
        ({"path": "../a.md"}, "INVALID_PATH"),
        ({"start_line": 3}, "INVALID_ARGUMENT"),
        ({"start_line": 2, "end_line": 1}, "INVALID_ARGUMENT"),
        ({"start_offset": 99}, "INVALID_ARGUMENT"),
        ({"max_chars": -1}, "INVALID_ARGUMENT"),
    ],
)
def test_a_read_of_what_is_not_there_is_refused(sheaf, fields, reason):
    sheaf.write({"a.md": "one\ntwo\n"})
    assert reason_of(sheaf.call, "ReadDocument", **{"path": "a.md", **fields}) == reason


@pytest.mark.parametrize("log", ["pear\0plum", "# 회의록\n끝낸다.\0\n", "service started\n" * 20 + "\0\0\n"])
def test_a_stray_nul_leaves_a_file_text(sheaf, log):
    sheaf.write({"run.log": log})
    assert text_of(sheaf, "run.log") == log
