"""The cache in Redis, behind a circuit breaker: after one failure, calls skip Redis until a probe succeeds."""

from __future__ import annotations

import logging
import threading
import time
import zlib
from collections.abc import Callable
from contextlib import suppress

from redis.exceptions import AskError

from sheaf.cache.redis_clients import Client, RedisClients
from sheaf.cache.redis_faults import Fault, fault_of
from sheaf.telemetry import metrics

_log = logging.getLogger(__name__)
_PREFIX = "sheaf:"
_PROBE_SECONDS = 0.5
# A full Redis accepts a write whenever a key expires, so it counts as healthy only after this long
# without a refusal.
_CALM_SECONDS = 5


class RedisCache:
    def __init__(self, url: str) -> None:
        self._clients = RedisClients(url)
        # Created by the first command, so that starting never waits for Redis.
        self._client: Client | None = None
        self._connecting, self._lock = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._is_away = False
        # The faults of the current outage. Each is logged once.
        self._faults: set[Fault] = set()
        self._last_fault: Fault | None = None
        self._failed_key, self._calm_at = "", 0.0

    @property
    def is_down(self) -> bool:
        return bool(self._faults)

    def get(self, key: str) -> bytes | None:
        stored = self._run(key, lambda client: client.get(_PREFIX + key))
        if isinstance(stored, bytes) and stored[:4] == _checksum(key, stored[4:]):
            return stored[4:]
        return None

    def put(self, key: str, value: bytes, seconds: int) -> None:
        self._run(key, lambda client: client.set(_PREFIX + key, _checksum(key, value) + value, ex=seconds))

    def close(self) -> None:
        self._closed.set()
        self._use(None)

    def _run(self, key: str, command: Callable[[Client], object]) -> object:
        if self._is_away or not (client := self._client or self._replacing(None, key)):
            return None
        try:
            try:
                return command(client)
            except AskError:  # MovedError is a subclass
                if not self._clients.become_cluster():
                    raise
            client = self._replacing(client, key)
            return client and command(client)
        # The cluster client also raises errors that are not `RedisError`, and no call may fail.
        except Exception as error:
            if client is self._client:  # otherwise it was replaced and closed during the command
                self._failed(key, fault_of(error))
            return None

    def _replacing(self, unfit: Client | None, key: str) -> Client | None:
        """Replaces the client `unfit`, unless another thread has just tried to. None if there is no new one."""
        with self._connecting:
            if self._client is unfit and not self._is_away and not self._closed.is_set():
                try:
                    self._use(self._clients.new())
                except Exception as error:
                    self._failed(key, fault_of(error))
            return None if self._client is unfit else self._client

    def _use(self, client: Client | None) -> None:
        old, self._client = self._client, client
        if old is not client:
            _close(old)

    def _failed(self, key: str, fault: Fault) -> None:
        metrics.REDIS_ERRORS.record(1, fault.name.lower())
        with self._lock:
            self._failed_key, self._last_fault = key, fault
            if fault.is_refusal:
                self._calm_at = time.monotonic() + _CALM_SECONDS
            else:
                self._is_away = True
            if not self._faults:
                metrics.REDIS_DOWN.record(1)
                threading.Thread(target=self._await_return, name="redis-probe", daemon=True).start()
            if fault not in self._faults:
                self._faults.add(fault)
                _log.warning("Redis %s", fault.value)

    def _await_return(self) -> None:
        while not self._closed.wait(_PROBE_SECONDS):
            if self._probe():
                with self._lock:
                    if not self._is_away and time.monotonic() >= self._calm_at:
                        self._faults.clear()
                        metrics.REDIS_DOWN.record(0)
                        _log.info("Redis answers again")
                        return
        self._use(None)  # a probe may have created a client after `close`

    def _probe(self) -> bool:
        """Writes and reads, since a Redis that refuses both still answers PING."""
        key, client, fault = self._failed_key, self._client, None
        # The failed key as prefix matches the same ACL rules, and as hash tag selects the same cluster slot.
        probe = f"{_PREFIX}{key}{{{_PREFIX}{key}}}"
        try:
            # Only a new client resolves the host name again, or rediscovers the primary or the cluster.
            if client is None or self._is_away or self._last_fault is Fault.READ_ONLY:
                client = self._clients.new()
            client.set(probe, b"", ex=1)
            client.get(probe)
        except Exception as error:
            fault = fault_of(error)
            if isinstance(error, AskError) and self._clients.become_cluster():
                fault = Fault.UNREACHABLE  # until the next probe, which uses a cluster client
        if fault is None or (fault.is_refusal and self._is_away and client is not self._client):
            self._use(client)
            self._is_away, self._last_fault = False, None
        elif client is not self._client:
            _close(client)
        if fault:
            self._failed(key, fault)
        return fault is None


def _close(client: Client | None) -> None:
    with suppress(Exception):
        if client:
            client.close()


def _checksum(key: str, value: bytes) -> bytes:
    return zlib.crc32(value, zlib.crc32(key.encode())).to_bytes(4)
