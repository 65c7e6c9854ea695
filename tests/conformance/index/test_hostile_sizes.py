"""A file made to be awkward is still stored, indexed and found."""

import pytest

from sheaf import v1
from tests.support.folders import text_of, warnings_of
from tests.support.texts import HOSTILE

MIB = 1 << 20


def assert_usable(sheaf, text):
    assert sheaf.write({"a.md": text}).results[0].outcome == v1.OUTCOME_CREATED
    assert "otter" in sheaf.batch("otter", format=v1.FORMAT_PROMPT, max_tokens=500).prompt
    assert text_of(sheaf, "a.md", start_offset=len(text) - 5) == "otter"
    (match,) = sheaf.call("SearchText", query="otter").matches
    assert match.text.endswith("otter")
    assert len(match.text) < 500
    assert sheaf.call("Validate").scan.complete


@pytest.mark.parametrize("kind", HOSTILE)
def test_a_hostile_file_is_still_read(sheaf, kind):
    assert_usable(sheaf, HOSTILE[kind] + " otter")
    assert warnings_of(sheaf) == ([("a.md", "FRONT_MATTER")] if HOSTILE[kind].endswith("\n") else [])


def test_a_line_may_have_eight_mebibytes_and_no_more(sheaf):
    text = "k" * (8 * MIB - 6) + " otter"
    assert_usable(sheaf, text)
    (result,) = sheaf.write({"b.md": text + "s"}).results
    assert (result.reason, "8 MiB" in result.message) == ("LIMIT_EXCEEDED", True)


def test_a_flood_of_markup_is_read_as_plain_text(sheaf):
    assert_usable(sheaf, "[" * 1_000_001 + " otter")
    assert warnings_of(sheaf) == [("a.md", "MARKUP")]
