"""Metrics, logs and traces of one pair of services."""

from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import grpc
import pytest
from filelock import FileLock
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from sheaf import v1
from tests.support.harness import reason_of
from tests.support.probes import await_metric, scrape
from tests.support.stage import SHORT, Stage

PRIVATE = "zzprivate"
TRACE, CALLER_SPAN = "1234567890abcdef" * 2, "fedcba0987654321"


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        for resource in request.resource_spans:
            self.spans += [span for scope in resource.scope_spans for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


def make_calls(client):
    """Every text in them is private."""
    client.write({f"{PRIVATE}.md": f"The {PRIVATE} otter.".encode()})
    request = v1.CollectContextRequest(topic=PRIVATE)
    headers = [("x-request-id", "first-call"), ("traceparent", f"00-{TRACE}-{CALLER_SPAN}-01")]
    list(client.assembler.stream(request, v1.CollectContextResponse, headers=headers))
    client.batch(topic=PRIVATE)
    client.append(PRIVATE, PRIVATE, PRIVATE)
    client.call("BuildPrompt", session_id=PRIVATE, query=PRIVATE)
    secret = [("authorization", f"Bearer {PRIVATE}"), ("x-request-id", f"not usable {PRIVATE}")]
    missing = v1.ReadDocumentRequest(path=f"{PRIVATE}/gone.md")
    assert (
        reason_of(client.assembler.call, missing, v1.ReadDocumentResponse, headers=secret)
        == "DOCUMENT_NOT_FOUND"
    )


@pytest.fixture(scope="module")
def seen():
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(2))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    endpoint = f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}"
    server.start()
    with Stage({}, [], SHORT) as stage:
        stage.callback(server.stop, 0)
        options = ("--metrics-port", 0, "--log-level", "debug", "--otlp-endpoint", endpoint)
        indexer, assembler = stage.apart(1, *options, "--signing-keys", PRIVATE)
        make_calls(stage.client(indexer, assembler))
        await_metric(assembler, "sheaf_requests_total", 5)
        samples = scrape(indexer) + scrape(assembler)
        assert (assembler.stop(), indexer.stop()) == (0, 0)
        yield SimpleNamespace(
            samples=samples, spans=collector.spans, lines=indexer.log_lines() + assembler.log_lines()
        )


def test_metrics_count_what_happened(seen):
    values = {(s.name, *sorted(s.labels.values())): s.value for s in seen.samples}
    assert values["sheaf_requests_total", "CollectContext", "OK", "assembler"] == 2
    assert values["sheaf_requests_total", "NOT_FOUND", "ReadText", "indexer"] == 1
    assert values["sheaf_request_seconds_count", "Gather", "indexer"] == 2
    assert values["sheaf_cache_lookups_total", "hit"] == values["sheaf_cache_lookups_total", "miss"] == 1
    assert 0 < values["sheaf_budget_used_ratio_sum", "BuildPrompt"] <= 1
    assert values["sheaf_budget_used_ratio_count", "CollectContext"] == 2
    assert values["sheaf_ready", "indexer"] == 1


def test_a_request_id_is_logged_at_both_hops(seen):
    calls = [line for line in seen.lines if line["message"] == "call"]
    assert all(line["request_id"] for line in calls)
    first = {(line["method"], line["trace_id"]) for line in calls if line["request_id"] == "first-call"}
    assert first == {("CollectContext", TRACE), ("Gather", TRACE)}


def test_one_trace_spans_both_hops(seen):
    spans = {span.name.rpartition("/")[2]: span for span in seen.spans if span.trace_id.hex() == TRACE}
    assert spans["CollectContext"].parent_span_id.hex() == CALLER_SPAN
    assert spans["Gather"].parent_span_id == spans["CollectContext"].span_id


def test_nothing_private_is_told(seen):
    for told in (seen.samples, seen.lines, seen.spans):
        assert told
        assert PRIVATE not in str(told)


def test_an_outage_of_redis_is_told_without_its_password(stage):
    redis = stage.redis()
    redis.client.config_set("requirepass", PRIVATE)
    service = stage.serve("", "--redis-url", redis.url.replace("//", f"//:{PRIVATE}@"), "--metrics-port", 0)
    client = stage.client(service)
    client.write({"a.md": b"otter"})
    redis.kill()
    client.batch(topic="otter")
    await_metric(service, "sheaf_redis_down", 1)
    await_metric(service, "sheaf_cache_lookups_total", 1, result="down")
    service.stop()
    assert "Redis does not answer" in service.log.read_text()
    assert PRIVATE not in service.log.read_text()


def test_index_lag_shows_changes_that_wait(stage):
    service = stage.serve("indexer", "--metrics-port", 0)
    client = stage.client(service)
    client.write({"a.md": b"otter"})
    (lock,) = (stage.data_dir / "index").glob("*.lock")
    with ThreadPoolExecutor() as pool, FileLock(lock):
        pool.submit(client.write, {"b.md": b"otter", "c.md": b"otter"})
        await_metric(service, "sheaf_index_lag_entries", 2)
    await_metric(service, "sheaf_index_lag_entries", 0)
