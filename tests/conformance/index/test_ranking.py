"""What the scores of an index make of names, rare words and long lines."""

import pytest

from sheaf import v1
from tests.support.texts import FILLER, notes


@pytest.mark.parametrize(
    "naming",
    ["---\ntitle: Otter\n---\n", "---\naliases: [Otter]\n---\n", "---\ntags: otter\n---\n", "## Otter\n"],
)
def test_names_outrank_a_passing_mention(sheaf, naming):
    body = "It lives by the river and eats fish."
    sheaf.write({"a.md": f"{body} Once an otter passed.", "b.md": naming + body, "c.md": body})
    assert sheaf.find("otter") == ["b.md", "a.md"]


def test_an_uncovered_topic_scores_low_though_a_common_word_matches(sheaf):
    sheaf.write(notes(12) | {"keys.md": "Signing keys rotate every ninety days."})
    covered, uncovered = sheaf.batch("when do signing keys rotate"), sheaf.batch("river turbine tax rebate")
    assert covered.memory_packet.confidence - uncovered.memory_packet.confidence >= 0.3
    assert covered.documents[0].relevance == v1.RELEVANCE_HIGH
    assert {document.relevance for document in uncovered.documents} == {v1.RELEVANCE_LOW}


def test_one_long_line_gives_the_part_that_matches(sheaf):
    sheaf.write({"a.md": f"{FILLER}The otter sleeps here. {FILLER}", "k.md": "k" * 5000})
    assert "The otter sleeps here." in sheaf.batch("otter", format=v1.FORMAT_PROMPT, max_tokens=60).prompt
    batches = sheaf.walk(scope=v1.SCOPE_ALL, max_output_chars=1500)
    assert batches[-1].documents[-1].passages[0].text.startswith("kkk")
    assert batches[-1].documents[-1].truncated
