"""The cache in Redis, behind a breaker: after one failure no request waits for Redis until it is back."""

from __future__ import annotations

import logging
import threading
import zlib

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from sheaf.errors import Reason, SheafError
from sheaf.telemetry import metrics

_log = logging.getLogger(__name__)
_PREFIX = "sheaf:"
_TIMEOUT_SECONDS = 0.2
_PROBE_SECONDS = 0.5


class RedisCache:
    def __init__(self, url: str) -> None:
        try:
            self._redis = redis.Redis.from_url(
                url,
                socket_timeout=_TIMEOUT_SECONDS,
                socket_connect_timeout=_TIMEOUT_SECONDS,
                retry=Retry(NoBackoff(), 0),
            )
            # An unknown option is noticed only when a connection is made. This one is never opened.
            pool = self._redis.connection_pool
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError):
            # The URL may hold a password, so it is not repeated.
            raise SheafError(
                Reason.INVALID_ARGUMENT, "the Redis URL is not valid; it looks like redis://host:6379/0"
            ) from None
        self._outage = threading.Lock()
        self._closed = threading.Event()

    def get(self, key: str) -> bytes | None:
        if self._outage.locked():
            return None
        try:
            stored = self._redis.get(_PREFIX + key)
        except (redis.RedisError, OSError) as error:
            self._failed(error)
            return None
        if isinstance(stored, bytes) and stored[:4] == _checksum(key, stored[4:]):
            return stored[4:]
        return None

    def put(self, key: str, value: bytes, seconds: int) -> None:
        if self._outage.locked():
            return
        try:
            self._redis.set(_PREFIX + key, _checksum(key, value) + value, ex=seconds)
        except (redis.RedisError, OSError) as error:
            self._failed(error)

    def close(self) -> None:
        self._closed.set()
        self._redis.close()

    def _failed(self, error: Exception) -> None:
        # A full or read-only Redis answers at once, and can still serve what it holds.
        if not isinstance(error, redis.ResponseError) and self._outage.acquire(blocking=False):
            metrics.REDIS_DOWN.record(1)
            _log.warning("Redis does not answer (%s); going on without it", type(error).__name__)
            threading.Thread(target=self._await_return, name="redis-probe", daemon=True).start()

    def _await_return(self) -> None:
        while not self._closed.wait(_PROBE_SECONDS):
            try:
                self._redis.ping()
            except (redis.RedisError, OSError, ValueError):
                continue
            _log.info("Redis answers again")
            metrics.REDIS_DOWN.record(0)
            self._outage.release()
            return


def _checksum(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)
