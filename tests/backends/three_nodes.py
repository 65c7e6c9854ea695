"""Too heavy for every run, so pytest collects it only by name: `pytest tests/backends/three_nodes.py -s`."""

import time
from contextlib import ExitStack

import pytest

from sheaf import SheafError
from tests.support.measures import paths_of
from tests.support.opensearch_server import OpenSearchServer
from tests.support.texts import notes


@pytest.fixture
def nodes():
    nodes = [OpenSearchServer() for _ in range(3)]
    hosts = ",".join(f"127.0.0.1:{node.settings['transport.port']}" for node in nodes)
    with ExitStack() as stack:
        for number, node in enumerate(nodes):
            del node.settings["discovery.type"]
            node.settings |= {
                "node.name": f"n{number}",
                "discovery.seed_hosts": hosts,
                "cluster.initial_cluster_manager_nodes": "n0,n1,n2",
            }
            node.launch()
            stack.push(node)
        for node in nodes:
            node.wait()
        yield nodes


@pytest.mark.timeout(600)
def test_a_cluster_goes_on_without_the_node_that_led_it(nodes, join):
    sheaf = join(opensearch_url=",".join(node.url for node in nodes), opensearch_shards=3)
    sheaf.write(notes(60))
    nodes[0].request("GET", "/_cluster/health?wait_for_status=green&wait_for_nodes=3&timeout=50s")
    first = sheaf.batch("otter", max_docs=5)
    leader = nodes[0].request("GET", "/_cat/cluster_manager?format=json")[0]["node"]
    nodes[int(leader[1:])].stop()

    written, refused, slowest, stopped = [], 0, 0.0, time.monotonic()
    while len(written) < 50:
        started, path = time.monotonic(), f"new/{len(written):02}.md"
        try:
            sheaf.write({path: "heron"})
            assert sorted(sheaf.find("heron", limit=100)) == [*written, path]
            assert sorted(sheaf.find("otter", limit=100)) == list(notes(60))
            written.append(path)
        except SheafError as error:
            assert error.reason == "UNAVAILABLE"
            assert time.monotonic() - stopped < 120
            refused += 1
        slowest = max(slowest, time.monotonic() - started)
    rest = sheaf.walk(continuation_token=first.batch.continuation_token)
    assert sorted(paths_of([first, *rest])) == list(notes(60))
    print(f"\n{refused} rounds met UNAVAILABLE, and the slowest took {slowest:.1f} s")
