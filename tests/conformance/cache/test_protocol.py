"""What every `Cache` promises."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from sheaf.cache.factory import open_cache
from tests.support.processes import eventually


@pytest.fixture(params=["local", "redis"])
def cache(request):
    opened = open_cache(request.getfixturevalue("redis_server").url if request.param == "redis" else "")
    yield opened
    opened.close()


def test_values_come_back_under_their_own_keys(cache):
    values = {"empty": b"", "수달 \n*": bytes(range(256)), "Empty": b"x" * 200_000}
    assert cache.get("empty") is None
    for key, value in values.items():
        cache.put(key, value, 60)
    assert {key: cache.get(key) for key in values} == values


def test_a_put_replaces_the_value_and_its_lifetime(cache):
    cache.put("kept", b"kept", 60)
    cache.put("key", b"old", 60)
    cache.put("key", b"new", 1)
    assert cache.get("key") in (b"new", None)
    eventually(lambda: cache.get("key") is None)
    assert cache.get("kept") == b"kept"


def test_a_cache_that_works_is_not_down(cache):
    cache.put("key", b"value", 60)
    assert (cache.get("key"), cache.get("other"), cache.is_down) == (b"value", None, False)


def test_a_value_too_large_to_keep_is_at_worst_a_miss(cache):
    huge = bytes(33 << 20)
    cache.put("huge", huge, 60)
    assert cache.get("huge") in (huge, None)
    assert eventually(lambda: cache.put("key", b"value", 60) or cache.get("key")) == b"value"


def test_threads_that_share_a_key_read_only_whole_values(cache):
    values = [bytes([number]) * 10_000 for number in range(200)]
    with ThreadPoolExecutor(4) as pool:
        read = set(pool.map(lambda value: cache.put("key", value, 60) or cache.get("key"), values))
    assert set() < read - {None} <= set(values)
