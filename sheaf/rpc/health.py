"""The gRPC health service. A background thread polls a check and publishes the result."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from sheaf.errors import Reason, cannot_listen
from sheaf.rpc.admission import AdmissionControl
from sheaf.telemetry import metrics

_log = logging.getLogger(__name__)
LIVENESS, READINESS = "liveness", "readiness"
_CHECK_SECONDS = 0.5


class Health:
    """`liveness` says whether a restart would help. Every other name says whether to send calls here."""

    def __init__(
        self, admission: AdmissionControl, services: Sequence[str], check: Callable[[], object]
    ) -> None:
        self.servicer = health.HealthServicer()
        self._admission, self._check, self._names = admission, check, ["", READINESS, *services]
        self._lock = threading.Lock()
        self._draining = threading.Event()
        self._ready: bool | None = None
        self._update()
        threading.Thread(target=self._watch, name="health", daemon=True).start()

    def drain(self) -> None:
        self._draining.set()
        self._publish(False, "draining")

    def _watch(self) -> None:
        while not self._draining.wait(_CHECK_SECONDS):
            self._update()

    def _update(self) -> None:
        try:
            self._check()
        except Exception as error:
            reason = getattr(error, "reason", type(error).__name__)
            # An overloaded server stays ready, since taking it out of rotation would overload the others.
            self._publish(reason == Reason.OVERLOADED, reason)
        else:
            self._publish(True, "")

    def _publish(self, ready: bool, reason: str) -> None:
        with self._lock:
            ready = ready and not self._draining.is_set()
            self.servicer.set(LIVENESS, _status(not self._admission.is_stuck))
            metrics.READY.record(ready, self._admission.role)
            if ready != self._ready:
                self._ready = ready
                for name in self._names:
                    self.servicer.set(name, _status(ready))
                _log.info(
                    "ready" if ready else "not ready",
                    extra={"fields": {"role": self._admission.role, "reason": reason}},
                )


def _status(serving: bool) -> Any:
    return health_pb2.HealthCheckResponse.SERVING if serving else health_pb2.HealthCheckResponse.NOT_SERVING


def serve_probes(health: Health, address: str) -> grpc.Server:
    """Serves only the health service, in plaintext, since the kubelet's gRPC probes do not support TLS."""
    server = grpc.server(
        ThreadPoolExecutor(2, thread_name_prefix="probe"), options=[("grpc.so_reuseport", 0)]
    )
    health_pb2_grpc.add_HealthServicer_to_server(health.servicer, server)
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise cannot_listen(address) from None
    server.start()
    return server
