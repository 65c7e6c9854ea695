"""What an operator sees of a Redis cache: its metrics and its log."""

import uuid
from contextlib import ExitStack, closing

from prometheus_client import CollectorRegistry, Counter, Gauge

from sheaf.cache import redis, redis_clients
from sheaf.cache.factory import open_cache
from sheaf.telemetry import metrics


def caches(cache, count=1):
    keys = [f"key:{uuid.uuid4().hex}" for _ in range(count)]
    for key in keys:
        cache.put(key, key.encode(), 60)
    return all(cache.get(key) == key.encode() for key in keys)


class Watch(ExitStack):
    def __init__(self, caplog, monkeypatch):
        super().__init__()
        self._caplog, self._registry = caplog, CollectorRegistry()
        for kind, metric in ((Gauge, metrics.REDIS_DOWN), (Counter, metrics.REDIS_ERRORS)):
            live = kind(metric.name, metric.help, metric.labels, registry=self._registry)
            monkeypatch.setattr(metric, "live", live)
        monkeypatch.setattr(redis, "_CALM_SECONDS", 0)
        # So that a loaded machine does not pass for an outage.
        monkeypatch.setattr(redis_clients, "_TIMEOUTS", dict.fromkeys(redis_clients._TIMEOUTS, 3))

    def open(self, url):
        return self.enter_context(closing(open_cache(url)))

    @property
    def down(self):
        return self._registry.get_sample_value("sheaf_redis_down")

    def errors(self, cause):
        return self._registry.get_sample_value("sheaf_redis_errors_total", {"cause": cause}) or 0

    @property
    def warnings(self):
        return [r.getMessage() for r in self._caplog.records if r.name == redis.__name__ and r.levelno > 20]
