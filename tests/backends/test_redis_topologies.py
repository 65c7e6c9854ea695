"""The cache on sentinels and on a cluster, through their failovers."""

from contextlib import ExitStack

import pytest
import redis

from tests.support.certificates import Authority
from tests.support.harness import Harness
from tests.support.installed_servers import free_port
from tests.support.processes import eventually
from tests.support.redis_server import RedisServer
from tests.support.redis_watch import Watch, caches

PASSWORD, IN_URL = "p@ss,w/rd", "p%40ss%2Cw%2Frd"


@pytest.fixture
def watch(caplog, monkeypatch):
    with Watch(caplog, monkeypatch) as watch:
        yield watch


@pytest.fixture
def serve(tmp_path):
    with ExitStack() as stack:

        def start(*options, password=None, config=None):
            folder = tmp_path / str(len(list(tmp_path.iterdir())))
            folder.mkdir()
            (folder / "redis.conf").write_text(config or "")
            login = ("--requirepass", password) if password else ()
            server = RedisServer("--dir", folder, *login, *options, config=folder / "redis.conf")
            server.client = redis.Redis("127.0.0.1", server.port, password=password)
            return stack.enter_context(server)

        yield start


def hosts(*servers):
    return ",".join(f"127.0.0.1:{server.port}" for server in servers)


def watching(port, *more):
    lines = [f"monitor cache 127.0.0.1 {port} 1", "down-after-milliseconds cache 1000", *more]
    return "".join(f"sentinel {line}\n" for line in [*lines, "failover-timeout cache 3000"])


def replicating(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


@pytest.mark.parametrize("how", ["killed", "handed over"])
def test_the_cache_follows_a_sentinel_failover(serve, watch, how):
    old = serve("--masterauth", PASSWORD, "--repl-diskless-sync-delay", 0, password=PASSWORD)
    new = serve("--masterauth", PASSWORD, "--replicaof", "127.0.0.1", old.port, password=PASSWORD)
    eventually(lambda: replicating(new))
    sentinel = serve("--sentinel", config=watching(old.port, f"auth-pass cache {PASSWORD}"))
    cache = watch.open(f"redis+sentinel://:{IN_URL}@127.0.0.1:{free_port()},{hosts(sentinel)}/cache/2")
    cache.put("held", b"held", 600)
    eventually(lambda: "db2" in new.client.info("keyspace"))
    eventually(
        lambda: [r for r in sentinel.client.sentinel_slaves("cache") if r["master-link-status"] == "ok"]
    )
    if how == "killed":
        old.kill()
        assert cache.get("held") is None
        assert watch.down == 1
    else:
        sentinel.client.sentinel_failover("cache")
        eventually(lambda: old.client.role()[0] == b"slave", seconds=60)
    eventually(lambda: caches(cache) and watch.down == 0)
    assert cache.get("held") == b"held"
    assert new.client.role()[0] == b"master"
    assert new.client.info("keyspace")["db2"]["keys"] >= 2


@pytest.mark.parametrize(
    ("password", "option", "works"),
    [(PASSWORD, "", True), ("own", "?sentinel_password=own", True), ("own", "", False)],
)
def test_a_sentinel_may_have_a_password(serve, watch, password, option, works):
    primary = serve(password=PASSWORD)
    sentinel = serve(
        "--sentinel", password=password, config=watching(primary.port, f"auth-pass cache {PASSWORD}")
    )
    cache = watch.open(f"redis+sentinel://:{IN_URL}@{hosts(sentinel)}/cache{option}")
    assert caches(cache) == works
    assert ["sentinel_password" in warning for warning in watch.warnings] == [True] * (not works)


def clustered(serve, *options, password=None):
    bus = free_port()
    settings = ("--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-node-timeout", 1000)
    node = serve(*settings, "--repl-diskless-sync-delay", 0, *options, password=password)
    node.bus = bus
    return node


def is_ready(node, known):
    state = node.client.cluster("INFO")
    return (state["cluster_state"], int(state["cluster_known_nodes"])) == ("ok", known)


@pytest.fixture
def cluster(serve):
    """Three primaries, and a replica of the first."""
    nodes = [clustered(serve, "--masterauth", PASSWORD, password=PASSWORD) for _ in range(4)]
    for number, slots in enumerate([(0, 4999), (5000, 9999), (10_000, 16_383)]):
        nodes[number].client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
        nodes[number].client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
    for node in nodes[1:]:
        node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", nodes[0].port, nodes[0].bus)
    eventually(lambda: all(is_ready(node, 4) for node in nodes))
    nodes[3].client.execute_command(
        "CLUSTER", "REPLICATE", nodes[0].client.execute_command("CLUSTER", "MYID")
    )
    eventually(lambda: replicating(nodes[3]))
    eventually(lambda: all(b"slave" in node.client.execute_command("CLUSTER", "NODES") for node in nodes))
    return nodes


@pytest.mark.parametrize("scheme", ["redis+cluster", "redis"])
def test_the_cache_spreads_over_a_cluster_and_outlives_the_node_in_its_url(cluster, watch, scheme):
    away = f"127.0.0.1:{free_port()}," if scheme != "redis" else ""
    cache = watch.open(f"{scheme}://:{IN_URL}@{away}{hosts(cluster[0])}")
    assert caches(cache, 60)
    assert all(node.client.dbsize() for node in cluster[:3])
    assert (watch.down, watch.warnings) == (0, [])
    cluster[0].kill()
    assert not caches(cache, 60)
    assert watch.down == 1
    eventually(lambda: caches(cache, 60) and watch.down == 0)
    assert cluster[3].client.role()[0] == b"master"


def test_a_clusters_troubles_are_named(cluster, watch):
    assert not caches(watch.open(f"redis+cluster://:hunter2@{hosts(*cluster)}"))
    assert watch.errors("password")
    assert not caches(watch.open(f"redis://:{IN_URL}@{hosts(cluster[0])}/3"))
    assert watch.errors("moved")
    assert "redis+cluster://" in watch.warnings[1]
    cluster[1].client.config_set("maxmemory", 1)
    assert not caches(watch.open(f"redis+cluster://:{IN_URL}@{hosts(*cluster)}"), 60)
    counted = watch.errors("out_of_memory")
    eventually(lambda: watch.errors("out_of_memory") >= counted + 3)
    assert len(watch.warnings) == 3
    assert "hunter2" not in str(watch.warnings)


def test_two_servers_share_batches_through_a_cluster(cluster, tmp_path):
    url = f"redis+cluster://:{IN_URL}@{hosts(*cluster)}"
    with (
        Harness.start(tmp_path / "data", redis_url=url) as one,
        Harness.start(tmp_path / "data", redis_url=url) as two,
    ):
        one.write({"a.md": "otter"})
        assert [sheaf.batch("otter").cache.hit for sheaf in (one, two)] == [False, True]


@pytest.mark.parametrize("kind", ["", "+sentinel", "+cluster"])
def test_each_form_has_tls(serve, watch, tmp_path, kind):
    authority, port = Authority(tmp_path / "ca"), free_port()
    certificate, key = authority.server()
    tls = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
    tls += ["--tls-ca-cert-file", authority.certificate, "--tls-replication", "yes"]
    if kind == "+cluster":
        node = clustered(
            serve, *tls, "--tls-port", port, "--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1"
        )
        node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)
        eventually(lambda: is_ready(node, 1))
    else:
        serve(*tls, "--tls-port", port)
    if kind == "+sentinel":
        config, port = watching(port), free_port()
        serve("--sentinel", *tls, "--tls-port", port, config=config)
    url = f"rediss{kind}://127.0.0.1:{port}{'/cache' if kind == '+sentinel' else ''}?socket_timeout=5"
    assert caches(watch.open(f"{url}&ssl_ca_certs={authority.certificate}"))
    assert not caches(watch.open(url))
    assert watch.errors("no_primary" if kind == "+sentinel" else "tls")
