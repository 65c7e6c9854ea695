import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sheaf import v1
from tests.support.measures import chars, json_of, paths_of
from tests.support.texts import sightings

BOTH = {"memory_mode": v1.MEMORY_MODE_BOTH}
ONE_BY_ONE = {"max_docs": 1, **BOTH}


def load(sheaf, **fields):
    return sheaf.call("LoadMemory", **{"max_output_chars": 100_000, **fields})


def resume(sheaf, batch, **fields):
    return sheaf.batch(continuation_token=batch.batch.continuation_token, **fields)


@pytest.mark.parametrize(
    ("mode", "in_reply", "in_note"),
    [(0, True, False), (v1.MEMORY_MODE_VAULT_NOTE, False, True), (v1.MEMORY_MODE_BOTH, True, True)],
)
def test_the_mode_says_where_the_packet_goes(sheaf, mode, in_reply, in_note):
    sheaf.write(sightings("otter", 2))
    batch, loaded = sheaf.batch("otter", memory_mode=mode), load(sheaf)
    assert (batch.HasField("memory_packet"), loaded.HasField("found"), loaded.found) == (
        in_reply,
        True,
        in_note,
    )
    assert batch.memory_write.status == (
        v1.WRITE_STATUS_WRITTEN if in_note else v1.WRITE_STATUS_NOT_REQUESTED
    )


def test_a_walk_of_24_batches_loads_back_whole_and_best_first(sheaf):
    best = "The otter raised three pups in the holt under the willow by the old mill."
    documents = sightings("otter", 23) | {"z.md": best}
    sheaf.write(documents)
    assert len(sheaf.walk("otter pups", order=v1.ORDER_PATH, **ONE_BY_ONE)) == 24
    loaded = load(sheaf)
    assert (loaded.topic, loaded.documents_count) == ("otter pups", 24)
    assert {fact.path: fact.text for fact in loaded.memory_packet.key_facts} == documents
    for cap in (500, 1500, 5200):
        small = load(sheaf, max_output_chars=cap)
        assert chars(json_of(small)) <= cap
        assert (small.documents_count, small.memory_packet.key_facts[0].text) == (24, best)


def test_a_retried_batch_adds_nothing_twice(sheaf):
    sheaf.write(sightings("otter", 5))
    first = sheaf.batch("otter", **ONE_BY_ONE)
    resume(sheaf, first)
    note = load(sheaf, include_note=True).note
    assert resume(sheaf, first).cache.hit
    assert load(sheaf, include_note=True).note == note
    resume(sheaf, first, max_docs=3)
    assert load(sheaf).documents_count == 4


@pytest.mark.parametrize("shape", [{}, {"quiet": True}, {"format": v1.FORMAT_PROMPT}])
def test_a_cached_batch_of_any_shape_still_writes_the_note(sheaf, shape):
    sheaf.write(sightings("otter", 2) | sightings("heron", 1))
    for topic in ("otter", "heron", "otter"):
        sheaf.walk(topic, **BOTH, **shape)
    assert [fact.path for fact in load(sheaf).memory_packet.key_facts] == list(sightings("otter", 2))


def test_an_older_walk_is_superseded_but_still_delivered(sheaf):
    sheaf.write(sightings("otter", 3) | sightings("heron", 2))
    older = sheaf.batch("otter", **ONE_BY_ONE)
    sheaf.walk("heron", **ONE_BY_ONE)
    late = resume(sheaf, older)
    assert (late.memory_write.status, late.memory_write.reason) == (v1.WRITE_STATUS_FAILED, "SUPERSEDED")
    assert paths_of([late]) == ["otter/001.md"]
    assert sheaf.batch("zeppelin", **BOTH).memory_write.status == v1.WRITE_STATUS_FAILED
    assert (load(sheaf).topic, load(sheaf).documents_count) == ("heron", 2)


def test_walks_at_once_leave_one_whole_note(sheaf):
    animals = ["otter", "heron", "stoat"]
    for animal in animals:
        sheaf.write(sightings(animal, 12))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda animal: sheaf.walk(animal, **ONE_BY_ONE), animals))
    loaded = load(sheaf)
    assert sorted(ref.path for ref in loaded.memory_packet.source_refs) == list(sightings(loaded.topic, 12))


def test_loading_says_which_sources_changed_or_went(sheaf):
    sheaf.write(sightings("otter", 3))
    sheaf.walk("otter", **BOTH)
    sheaf.write({"otter/001.md": "rewritten", "otter/002.md": None})
    assert {ref.path: ref.freshness for ref in load(sheaf).memory_packet.source_refs} == {
        "otter/000.md": v1.FRESHNESS_FRESH,
        "otter/001.md": v1.FRESHNESS_CHANGED,
        "otter/002.md": v1.FRESHNESS_DELETED,
    }


@pytest.mark.parametrize(
    "fact",
    [
        "The otter types ``` to open a fence.",
        "```json\n{'otter': 1}\n```",
        "An otter\u2028[[link]] #tag -->.",
    ],
)
def test_markup_in_evidence_loads_back_whole(sheaf, fact):
    sheaf.write({"a.md": f"~~~\n{fact}\n~~~" if fact.startswith("```") else fact})
    sheaf.walk("otter ```json", **BOTH)
    loaded = load(sheaf, include_note=True)
    assert [found.text for found in loaded.memory_packet.key_facts] == [fact]
    _, block, after = loaded.note.split("```")
    assert (json.loads(block.removeprefix("json"))["topic"], after) == ("otter ```json", "\n")


def test_a_note_stays_bounded_while_its_count_stays_true(sheaf):
    sheaf.write({f"{'긴' * 80}/{n}.md": f"수달 {n}번은 {'강가에서 ' * 60}산다." for n in range(400)})
    sheaf.walk(scope=v1.SCOPE_ALL, max_docs=100, quiet=True, max_output_chars=100_000, **BOTH)
    loaded = load(sheaf, include_note=True)
    assert loaded.documents_count == 400
    assert len(loaded.note.encode()) <= 96 << 10
    assert len(json_of(loaded).encode()) <= 256 << 10


def test_a_note_is_never_a_source(sheaf):
    sheaf.write(sightings("otter", 1))
    sheaf.walk("otter", **BOTH)
    (result,) = sheaf.write({"copy.md": load(sheaf, include_note=True).note}).results
    assert result.reason == "MEMORY_NOTE"
    assert paths_of(sheaf.walk(scope=v1.SCOPE_ALL)) == ["otter/000.md"]
