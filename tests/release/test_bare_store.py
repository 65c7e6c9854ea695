"""A store of format 1 keeps opening, whole."""

import lzma

import sheaf_app
from sheaf import v1
from tests.release.recorded import RELEASE


def test_a_store_with_no_index_opens_whole(tmp_path):
    packed = RELEASE / "bare-store.sqlite3.xz"
    (tmp_path / "store.sqlite3").write_bytes(lzma.decompress(packed.read_bytes()))
    with sheaf_app.open(data_dir=tmp_path) as sheaf:
        listed = sheaf.status(view="documents").documents
        assert [(d.path, d.backlinks_count) for d in listed] == [("plan.md", 0), ("회의.md", 1)]
        assert sheaf.read("회의.md").content == "창고 정리를 이번 주 금요일까지 끝낸다.\n"
        (batch,) = sheaf.collect("kiln", filter={"tags": ["clay"], "fields": {"kind": "plan"}})
        assert [(p.start_line, p.heading) for p in batch.documents[0].passages] == [(5, "Kiln")]

        packet = sheaf.load_memory().memory_packet
        assert packet.key_facts[0].text == "Fire the kiln on Friday."
        assert packet.source_refs[0].freshness == v1.FRESHNESS_FRESH

        chat = sheaf.session("chat")
        described = chat.describe()
        assert (described.max_tokens, described.summaries[-1].last_sequence) == (300, 18)
        assert chat.read(18).content == "12\0kg"
        assert chat.messages()[-1]["tool_call_id"] == "t1"
        assert sheaf.retrieve("stoneware").candidates[0].session_id == "chat"
        assert (
            chat.add_user("We ordered 0 sacks of stoneware clay for the spring firing.", event_id="u0") == 1
        )
        assert chat.add_user("And glaze.") == 19
