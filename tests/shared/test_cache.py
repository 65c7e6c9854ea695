"""The local cache's bound, and what the Redis cache does when Redis refuses or is away."""

import signal

import pytest

from sheaf.cache.factory import open_cache
from sheaf.cache.local import LocalCache
from tests.support.harness import error_of
from tests.support.installed_servers import free_port
from tests.support.processes import eventually
from tests.support.redis_watch import Watch, caches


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


@pytest.mark.parametrize(
    "url",
    [
        "rdis://:hunter2@127.0.0.1",
        "redis+shards://:hunter2@127.0.0.1",
        "redis+sentinel://:hunter2@127.0.0.1:1",
        "redis+sentinel://:hunter2@127.0.0.1:1/service/first",
        "redis+sentinel://:hunter2@127.0.0.1:1,/service",
        "redis+cluster://:hunter2@127.0.0.1:port",
        "redis+cluster://:hunter2@127.0.0.1:1/3",
        "redis+cluster://:hunter2@127.0.0.1:1?socket_timout=2",
    ],
)
def test_a_bad_redis_url_is_named_without_its_password(url):
    error = error_of(open_cache, url)
    assert error.reason == "INVALID_ARGUMENT"
    assert "redis+sentinel://" in error.message
    assert "hunter2" not in str(error)


def test_a_redis_url_with_an_unknown_option_is_refused_at_the_start(redis_server):
    assert error_of(open_cache, f"{redis_server.url}?socket_timout=2").reason == "INVALID_ARGUMENT"


@pytest.fixture
def watch(caplog, monkeypatch):
    with Watch(caplog, monkeypatch) as watch:
        yield watch


# What brings a refusal about, what ends it, the fix that the log names, and whether reads go on.
REFUSALS = {
    "out_of_memory": ("CONFIG SET maxmemory 1", "CONFIG SET maxmemory 0", "maxmemory-policy", True),
    "read_only": ("REPLICAOF 127.0.0.1 {nobody}", "REPLICAOF NO ONE", "primary", True),
    "no_permission": ("ACL SETUSER sheaf -set", "ACL SETUSER sheaf +set", "GET and SET", True),
    "no_permission to read": ("ACL SETUSER sheaf -get", "ACL SETUSER sheaf +get", "GET and SET", False),
    "refused": (
        "CONFIG SET min-replicas-to-write 1",
        "CONFIG SET min-replicas-to-write 0",
        "errorstats",
        True,
    ),
    "password": ("ACL SETUSER sheaf resetpass >other", "ACL SETUSER sheaf >hunter2", "password", False),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_refusal_shows_for_as_long_as_it_lasts(redis_server, watch, name):
    (begin, end, fix, reads), cause, admin = REFUSALS[name], name.split()[0], redis_server.client
    admin.execute_command("ACL SETUSER sheaf on >hunter2 ~sheaf:* +@all")
    cache = watch.open(redis_server.url.replace("//", "//sheaf:hunter2@"))
    cache.put("held", b"held", 60)
    admin.execute_command(begin.format(nobody=free_port()))
    admin.client_kill_filter(user="sheaf")
    cache.put("new", b"new", 60)
    assert cache.get("held") == (b"held" if reads else None)
    assert watch.down == 1

    # With no command of its own, only probes add to the count. PING would have passed most of them.
    counted = watch.errors(cause)
    assert counted
    eventually(lambda: watch.errors(cause) >= counted + 2)
    assert watch.down == 1
    (warning,) = watch.warnings
    assert fix in warning
    assert "hunter2" not in warning

    admin.execute_command(end)
    eventually(lambda: watch.down == 0)
    assert caches(cache)


def test_a_redis_that_comes_back_full_serves_what_it_holds(redis_server, watch):
    cache = watch.open(redis_server.url)
    cache.put("held", b"held", 60)
    redis_server.client.config_set("maxmemory", 1)
    redis_server.process.send_signal(signal.SIGSTOP)
    assert cache.get("held") is None
    redis_server.process.send_signal(signal.SIGCONT)
    assert eventually(lambda: cache.get("held")) == b"held"
    assert watch.down == 1


def test_a_refusal_of_some_keys_is_not_hidden_by_the_others(redis_server, watch):
    redis_server.client.execute_command("ACL SETUSER default resetkeys ~sheaf:p* ~sheaf:key*")
    cache = watch.open(redis_server.url)
    cache.put("batch", b"", 60)
    eventually(lambda: caches(cache) and watch.errors("no_permission") >= 3)
    assert (watch.down, len(watch.warnings)) == (1, 1)


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("redis://{hosts}", "unreachable"),
        ("redis+cluster://{hosts},{hosts}", "unreachable"),
        ("redis+sentinel://:hunter2@{hosts},{hosts}/service", "no_primary"),
    ],
)
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGSTOP], ids=["dead", "frozen"])
def test_a_cache_opens_and_misses_while_redis_is_away(redis_server, watch, url, cause, ending):
    redis_server.process.send_signal(ending)
    cache = watch.open(url.format(hosts=f"127.0.0.1:{redis_server.port}") + "?socket_timeout=0.2")
    assert not caches(cache)
    assert watch.down == 1
    assert watch.errors(cause)
    assert "hunter2" not in str(watch.warnings)


def test_a_cluster_url_for_a_lone_redis_is_explained(redis_server, watch):
    assert not caches(watch.open(f"redis+cluster://127.0.0.1:{redis_server.port}"))
    assert watch.errors("not_a_cluster")
    assert "redis://" in watch.warnings[0]
