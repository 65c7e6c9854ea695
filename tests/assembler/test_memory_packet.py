"""What the memory packet of a batch holds."""

import pytest

from tests.support.measures import chars, json_of, lines_of, paths_of
from tests.support.texts import notes, sightings


@pytest.mark.parametrize("cap", [1500, 2800, 5200])
def test_every_batch_has_a_packet_within_a_fifth_of_its_cap(sheaf, cap):
    documents = notes(12)
    sheaf.write(documents)
    for batch in sheaf.walk("otter", max_output_chars=cap):
        packet = batch.memory_packet
        assert packet.topic_summary
        assert chars(json_of(packet)) <= cap / 5
        assert {ref.path for ref in packet.source_refs} <= set(paths_of([batch]))
        assert all(fact.text in lines_of(documents[fact.path])[fact.line - 1] for fact in packet.key_facts)


def test_open_questions_are_real_gaps(sheaf):
    sheaf.write(sightings("otter", 3))
    assert sheaf.batch("otter").memory_packet.open_questions == []
    questions = sheaf.batch("otter zeppelin", max_docs=1).memory_packet.open_questions
    assert questions == ["Found nowhere: zeppelin", "2 more documents not read yet"]


def test_a_statement_is_a_better_fact_than_a_row_of_links(sheaf):
    links = "See [[Kiln#Firing]], [[Kiln#Glazes]], [the kiln log](kiln/log.md) and [[Kiln repairs]]."
    sheaf.write({"home.md": links, "notes.md": "The kiln needs nine hours."})
    assert sheaf.batch("kiln").memory_packet.key_facts[0].path == "notes.md"
