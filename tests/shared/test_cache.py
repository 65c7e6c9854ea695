"""What every cache back end promises."""

import pytest

from sheaf.cache import LocalCache, open_cache
from tests.support.harness import error_of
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


def test_the_local_cache_is_bounded():
    cache = LocalCache(10_000)
    for number in range(100):
        cache.put(str(number), bytes(1000), 60)
    cache.put("huge", bytes(20_000), 60)
    assert 0 < sum(cache.get(key) is not None for key in ["huge", *map(str, range(100))]) <= 10


def test_redis_is_used_again_when_it_returns(redis_server):
    cache = open_cache(redis_server.url)
    cache.put("key", b"before", 60)
    redis_server.kill()
    assert cache.get("key") is None
    redis_server.start()
    assert eventually(lambda: cache.put("key", b"after", 60) or cache.get("key")) == b"after"
    cache.close()


def test_a_bad_redis_url_is_named_without_its_password():
    error = error_of(open_cache, "rdis://:hunter2@127.0.0.1")
    assert error.reason == "INVALID_ARGUMENT"
    assert "hunter2" not in str(error)


def test_a_redis_url_with_an_unknown_option_is_refused_at_the_start(redis_server):
    assert error_of(open_cache, f"{redis_server.url}?socket_timout=2").reason == "INVALID_ARGUMENT"
