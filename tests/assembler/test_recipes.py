import pytest

from sheaf import v1
from tests.support.measures import chars, json_of, paths_of
from tests.support.texts import notes

DOCUMENTS = notes(45, paragraphs=6)
QUICK_LOOK = {"topic": "otter", "compression_mode": v1.COMPRESSION_MODE_AGGRESSIVE}
SURVEY = {"scope": v1.SCOPE_ALL, "memory_mode": v1.MEMORY_MODE_BOTH}
LONG_WALK = {"scope": v1.SCOPE_ALL, "max_output_chars": 2800}


@pytest.mark.parametrize(
    ("recipe", "documents", "each", "cap"),
    [(QUICK_LOOK, 8, 700, 2800), (SURVEY, 20, 1200, 5200), (LONG_WALK, 10, 900, 2800)],
    ids=["quick look", "remembered survey", "long walk"],
)
def test_a_recipe_holds_its_sizes_and_reaches_every_document(sheaf, recipe, documents, each, cap):
    sheaf.write(DOCUMENTS)
    batches = sheaf.walk(max_docs=documents, max_chars_per_doc=each, **recipe)
    assert sorted(paths_of(batches)) == list(DOCUMENTS)
    for batch in batches:
        assert chars(json_of(batch)) <= cap
        assert len(batch.documents) <= documents
        assert batch.memory_packet.source_refs
        assert all(0 < sum(chars(p.text) for p in item.passages) <= each for item in batch.documents)
    assert sheaf.call("LoadMemory").documents_count == (45 if recipe is SURVEY else 0)
