"""Events with pictures, which are stored apart."""

import base64
import json
import random

from tests.support.conversations import Session, event
from tests.support.harness import error_of


def picture(size):
    data = base64.b64encode(random.Random(size).randbytes(size)).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}


def read_whole(session, sequence, max_chars=100_000):
    pages = [session.call("ReadEvent", sequence=sequence, as_json=True, max_chars=max_chars)]
    while cursor := pages[-1].next_cursor:
        pages.append(session.sheaf.call("ReadEvent", collection="", cursor=cursor))
    return json.loads("".join(page.content for page in pages))


def test_a_view_refers_to_a_picture_that_read_event_returns_whole(sheaf):
    blocks = [picture(700_000), {"type": "caption", "text": "수달 🧭 " * 40_000}]
    given = event("user", "이것은?", raw_json=json.dumps(blocks, ensure_ascii=False), event_id="a")
    session = Session(
        sheaf, [given, given, event("user", "And this?", raw_json=json.dumps([picture(90_000)]))]
    )
    assert read_whole(session, 1, 77_777)["raw_json"] == given.raw_json
    assert json.loads(session.prompt().messages[-1].raw_json) == [{"type": "image", "read_event": 2}]
    assert [(listed.content, listed.truncated, listed.raw_json) for listed in session.events()] == [
        ("이것은?", True, ""),
        ("And this?", True, ""),
    ]
    assert session.call("GetSession").stats.stored_bytes > 1_400_000


def test_pictures_may_total_twenty_mib_beside_the_events_own_limit(sheaf):
    session = Session(sheaf, [event("user", "a" * 1_000_000, raw_json=json.dumps([picture(10 << 20)] * 2))])
    assert session.prompt().token_count <= 2000
    for content, blocks, limit in [
        ("", [picture(21 << 20)], "20 MiB"),
        ("", [picture(int(20.3 * 2**20))], "20 MiB"),
        ("a" * 1_000_000, [picture(9000), {"type": "caption", "text": "b" * 60_000}], "1 MiB"),
    ]:
        error = error_of(session.append, event("user", content, raw_json=json.dumps(blocks)))
        assert (error.reason, limit in error.message) == ("LIMIT_EXCEEDED", True)


def test_a_forgotten_picture_is_gone(sheaf):
    session = Session(sheaf, [event("user", "Me.", raw_json=json.dumps([picture(300_000)]))])
    session.call("ForgetEvents", sequences=[1])
    assert read_whole(session, 1).keys() == {"sequence", "role", "create_time", "forgotten"}
    assert session.call("GetSession").stats.stored_bytes < 100
    with sheaf.services.engine.database.read() as transaction:
        sql = "SELECT 1 FROM large_events JOIN collections ON collections.id = collection WHERE name = ?"
        assert not transaction.run(sql, sheaf.collection.encode())
