"""The cache changes no answer, and losing it fails no request."""

import signal

import pytest

from sheaf import v1
from tests.support.measures import content_of, paths_of
from tests.support.texts import notes


@pytest.mark.parametrize(
    "fields", [{}, {"format": v1.FORMAT_PROMPT}, {"max_tokens": 700}, {"order": v1.ORDER_PATH}]
)
def test_a_cached_walk_equals_the_first(sheaf, fields):
    sheaf.write(notes(8))
    first, second = (sheaf.walk("otter", max_docs=3, **fields) for _ in range(2))
    assert ({batch.cache.hit for batch in first}, {batch.cache.hit for batch in second}) == ({False}, {True})
    assert list(map(content_of, first)) == list(map(content_of, second))


def test_assemblers_share_redis_and_every_key_expires(start, tmp_path, redis_server):
    shared = {"redis_url": redis_server.url}
    with start(tmp_path, **shared) as one, start(tmp_path, indexer=one.address("indexer"), **shared) as two:
        one.write(notes(3))
        assert [sheaf.batch('"otter"').cache.hit for sheaf in (one, two)] == [False, True]
    assert min(map(redis_server.client.ttl, redis_server.client.keys())) > 0


FAULTS = {
    "flushed": lambda server: server.client.flushall(),
    "killed": lambda server: server.kill(),
    "frozen": lambda server: server.process.send_signal(signal.SIGSTOP),
    "full": lambda server: server.client.config_set("maxmemory", 1),
    "garbled": lambda server: [server.client.setrange(key, 6, "??") for key in server.client.keys()],  # noqa: SIM118
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_walk_goes_on_unchanged_when_redis_is(start, tmp_path, redis_server, fault):
    with start(tmp_path, redis_url=redis_server.url) as sheaf:
        sheaf.write(notes(6))
        first, *rest = sheaf.walk("otter", max_docs=2)
        FAULTS[fault](redis_server)
        resumed = sheaf.walk(continuation_token=first.batch.continuation_token)
        assert list(map(content_of, resumed)) == list(map(content_of, rest))
        sheaf.write({"new.md": "heron"})
        assert paths_of(sheaf.walk("heron")) == ["new.md"]
