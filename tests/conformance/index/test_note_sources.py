"""What a memory note shows, and is found by, once its sources change or go."""

from sheaf import v1
from tests.support.erasable import SECRET, SENTENCE, a_document


def remembered(sheaf):
    return sheaf.call("LoadMemory", include_note=True, max_output_chars=100_000)


def test_a_note_loses_a_deleted_sources_words_and_keeps_its_path(sheaf):
    delete = a_document(sheaf)
    assert SECRET in remembered(sheaf).note
    delete()
    memory = remembered(sheaf)
    assert SECRET not in str(memory)
    assert "- den.md (deleted)\n" in memory.note
    assert {s.path: s.freshness for s in memory.memory_packet.source_refs}["den.md"] == v1.FRESHNESS_DELETED
    assert SECRET not in str(sheaf.call("Retrieve", query=f"otter den {SECRET}").candidates)


def test_facts_from_a_changed_source_are_marked_until_it_changes_back(sheaf):
    sheaf.write({"den.md": SENTENCE, "b.md": "An otter swims."})
    sheaf.walk("otter", memory_mode=v1.MEMORY_MODE_VAULT_NOTE)
    sheaf.write({"den.md": "It has moved."})
    facts = remembered(sheaf).memory_packet.key_facts
    assert {fact.path: fact.freshness for fact in facts} == {"den.md": v1.FRESHNESS_CHANGED, "b.md": 0}
    assert "changed)" in str(sheaf.call("Retrieve", query=SECRET).candidates)
    sheaf.write({"den.md": SENTENCE})
    assert "changed" not in remembered(sheaf).note
