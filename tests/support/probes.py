"""What an operator can ask of a running server, and ways to hold one up."""

import sqlite3
import urllib.request
from contextlib import closing, contextmanager

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from sheaf_indexer.bootstrap import STORE_FILE
from tests.support.processes import PATIENCE_SECONDS, eventually


def plain_channel(address, *options):
    """With a connection of its own."""
    own = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
    return grpc.insecure_channel(address, [*own, *options])


def is_serving(address, name="readiness"):
    with plain_channel(address) as channel:
        request = health_pb2.HealthCheckRequest(service=name)
        reply = health_pb2_grpc.HealthStub(channel).Check(request, timeout=PATIENCE_SECONDS)
    return reply.status == reply.SERVING


def scrape(service):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://{service.addresses['metrics']}/metrics") as reply:
        families = text_string_to_metric_families(reply.read().decode())
    return [sample for family in families for sample in family.samples]


def metric(service, name, **labels):
    """The sum of the series that have these labels."""
    return sum(s.value for s in scrape(service) if s.name == name and labels.items() <= s.labels.items())


@contextmanager
def writes_held(data_dir):
    """Takes the store's lock, so that each write stays in the server's hands."""
    with closing(
        sqlite3.connect(data_dir / STORE_FILE, timeout=PATIENCE_SECONDS, isolation_level=None)
    ) as store:
        store.execute("BEGIN IMMEDIATE")
        yield


def await_metric(service, name, value, **labels):
    """A stream's metrics are recorded only after its last reply has left."""
    return eventually(lambda: metric(service, name, **labels) == value)
