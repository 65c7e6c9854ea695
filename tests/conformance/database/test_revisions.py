"""Revisions decide whether a cached batch still stands."""

from sheaf import v1
from tests.support.measures import paths_of


def test_a_small_cap_does_not_shorten_the_next_answer_and_a_new_note_shows_at_once(sheaf):
    text = " ".join(f"Otter number {number} swam past." for number in range(50))
    sheaf.write({"a.md": text})
    assert sheaf.batch("otter", max_output_chars=1000).documents[0].truncated
    uncapped = {"compression_mode": v1.COMPRESSION_MODE_NONE}
    assert sheaf.batch("otter", **uncapped).documents[0].passages[0].text == text
    sheaf.write({"b.md": "otter"})
    assert sorted(paths_of(sheaf.walk("otter", **uncapped))) == ["a.md", "b.md"]


def test_an_unchanged_write_keeps_the_cache_and_a_new_collection_does_not_inherit_it(sheaf):
    sheaf.write({"a.md": "otter"})
    sheaf.batch("otter")
    sheaf.write({"a.md": "otter"})
    assert sheaf.batch("otter").cache.hit
    sheaf.call("DeleteCollection")
    sheaf.write({"b.md": "otter"})
    assert paths_of(sheaf.walk("otter")) == ["b.md"]
