"""Prometheus metrics. Until `enable` is called they cost nothing, not even the import."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_SHARES = (0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 1.0)
# Turns on prometheus_client's multiprocess mode, for workers. It must be set before `enable` is called.
SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"


@dataclass
class Metric:
    kind: str
    name: str
    help: str
    labels: tuple[str, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    live: Any = None

    def record(self, value: float, *labels: str) -> None:
        """Adds to a counter, sets a gauge, or observes in a histogram."""
        if self.live is not None:
            series = self.live.labels(*labels) if labels else self.live
            getattr(series, {"Counter": "inc", "Gauge": "set", "Histogram": "observe"}[self.kind])(value)


def _gauge(name: str, help: str, labels: tuple[str, ...], across_workers: str) -> Metric:
    return Metric("Gauge", name, help, labels, {"multiprocess_mode": across_workers})


REQUESTS = Metric("Counter", "sheaf_requests_total", "Calls that have ended.", ("role", "method", "code"))
REQUEST_SECONDS = Metric(
    "Histogram",
    "sheaf_request_seconds",
    "Time to a call's reply, or to a stream's first.",
    ("role", "method"),
    {"buckets": _SECONDS},
)
IN_FLIGHT = _gauge("sheaf_requests_in_flight", "Calls being worked on or queued.", ("role",), "livesum")
SLOW_READERS = Metric("Counter", "sheaf_slow_readers_total", "Streams ended because nobody read them.")
RETRIES = Metric("Counter", "sheaf_retries_total", "Calls to the indexer that were sent again.", ("method",))
READY = _gauge("sheaf_ready", "1 while the service can answer.", ("role",), "livemin")
CACHE_LOOKUPS = Metric(
    "Counter", "sheaf_cache_lookups_total", "Batches, by `hit`, `miss` or `down`.", ("result",)
)
REDIS_DOWN = _gauge("sheaf_redis_down", "1 while Redis is away or refuses commands.", (), "livemax")
REDIS_ERRORS = Metric("Counter", "sheaf_redis_errors_total", "Redis commands that failed.", ("cause",))
INDEX_LAG = _gauge(
    "sheaf_index_lag_entries", "Changes in the store that the index has yet to take in.", (), "livemax"
)
BUDGET_USED = Metric(
    "Histogram",
    "sheaf_budget_used_ratio",
    "The share of its cap that a reply takes.",
    ("method",),
    {"buckets": _SHARES},
)
ALL = [metric for metric in globals().values() if isinstance(metric, Metric)]


def enable() -> None:
    import prometheus_client

    for metric in ALL:
        if metric.live is None:
            metric.live = getattr(prometheus_client, metric.kind)(
                metric.name, metric.help, metric.labels, **metric.options
            )


def serve(host: str, port: int) -> Any:
    """Returns the HTTP server, which runs on a thread of its own."""
    from prometheus_client import (
        REGISTRY,
        CollectorRegistry,
        ProcessCollector,
        multiprocess,
        start_http_server,
    )

    registry = REGISTRY
    if SHARED_FOLDER_VARIABLE in os.environ:
        registry = CollectorRegistry()
        multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        ProcessCollector(registry=registry)
    return start_http_server(port, host, registry)[0]
