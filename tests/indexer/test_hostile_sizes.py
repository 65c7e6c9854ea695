import tracemalloc

import pytest

from sheaf import v1
from sheaf_indexer.extract.pipeline import parse
from tests.support.folders import text_of, warnings_of

MIB = 1 << 20
LEVELS = "".join(f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(18))
HOSTILE = {
    "brackets": "[" * 100_000,
    "quotes": ">" * 100_000,
    "attribute lists": "# " + "{#a " * 50_000,
    "html headings": "<h2>" + "<h2 <b>a" * 50_000,
    "bracketed links": "[[a]](" * 3_000,
    "lists": "- " * 50_000,
    "alias": f"---\na0: &a0 [x]\n{LEVELS}---\n",
    "self alias": "---\na: &a [*a]\n---\n",
    "nesting": "---\na: " + "[" * 50_000 + "]" * 50_000 + "\n---\n",
    "toml nesting": "+++\na = " + "[" * 50_000 + "]" * 50_000 + "\n+++\n",
}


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


@pytest.mark.parametrize("kind", ["alias", "nesting"])
def test_front_matter_cannot_multiply_in_memory(kind):
    content = HOSTILE[kind].encode()
    tracemalloc.start()
    try:
        parse("a.md", content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 2 * MIB + 20 * len(content)


def test_a_line_may_have_eight_mebibytes_and_no_more(sheaf):
    text = "k" * (8 * MIB - 6) + " otter"
    assert_usable(sheaf, text)
    (result,) = sheaf.write({"b.md": text + "s"}).results
    assert (result.reason, "8 MiB" in result.message) == ("LIMIT_EXCEEDED", True)


def test_a_flood_of_markup_is_read_as_plain_text(sheaf):
    assert_usable(sheaf, "[" * 1_000_001 + " otter")
    assert warnings_of(sheaf) == [("a.md", "MARKUP")]
