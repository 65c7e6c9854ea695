"""What a batch holds, and where a stream of them ends."""

from sheaf import v1
from tests.support.texts import notes


def test_max_batches_ends_the_stream_and_is_not_remembered(sheaf):
    sheaf.write(notes(5))
    _, second = sheaf.walk("otter", max_docs=1, max_batches=2)
    assert len(sheaf.walk(continuation_token=second.batch.continuation_token)) == 3


def test_quiet_returns_only_paths_and_counts(sheaf):
    sheaf.write({"a.md": "otter"})
    batch = sheaf.batch("otter", quiet=True)
    assert list(batch.documents) == [v1.Document(path="a.md")]
    assert {field.name for field, _ in batch.ListFields()} == {
        "revision",
        "documents",
        "batch",
        "memory_write",
    }


def test_a_document_is_described_when_there_is_room(sheaf):
    text = "---\ntitle: Holt\ntags: [river]\ndescription: Where they sleep.\n---\n## Den\n\nAn otter 🧭.\n"
    sheaf.write({"a.md": text, "b.md": "See [[a]]."})
    (document,) = sheaf.batch("otter").documents
    assert (document.title, document.tags, document.summary) == ("Holt", ["river"], "Where they sleep.")
    assert (document.backlinks, document.backlinks_count) == (["b.md"], 1)
    assert (document.stats.chars, document.passages[0].heading) == (len(text) + 1, "Den")
