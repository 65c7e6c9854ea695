"""A gRPC server for Sheaf's services."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import grpc

from sheaf.contract.arguments import MAX_REQUEST_BYTES
from sheaf.errors import cannot_listen
from sheaf.rpc.admission import AdmissionControl
from sheaf.rpc.auth import Keys
from sheaf.rpc.handlers import Routes, handlers_of

if TYPE_CHECKING:
    from sheaf.rpc.health import Health
    from sheaf.rpc.tls import Tls

# For shedding, health checks and reflection.
_SPARE_THREADS = 32
# gRPC accepts this much over the request limit, so that Sheaf can reject it with a helpful message.
_EXPLAINED_BYTES = 8 << 20


@dataclass(frozen=True, slots=True)
class Listener:
    """A server's network address, with its API keys and TLS."""

    address: str
    keys: Keys = field(default_factory=Keys)
    tls: Tls | None = None
    # Clients look for new servers only when a connection ends (grpc/grpc#12295).
    max_connection_seconds: int = 0
    # SO_REUSEPORT, for worker processes. If it were always on, a second server would silently take half of the calls.
    shares_port: bool = False
    # Only worker processes listen there, and this server keeps to its private socket.
    is_for_workers: bool = False


class Server:
    """Serves `servicers` on a private socket, the network, or both."""

    def __init__(
        self,
        role: str,
        servicers: Mapping[str, object],
        *,
        socket: str = "",
        listener: Listener | None = None,
        max_calls: int = 64,
        cpu_bound: bool = False,
        check: Callable[[], object] = lambda: None,
    ) -> None:
        self.address = self.socket = socket
        self.health: Health | None = None
        self.keys = listener.keys if listener else Keys()
        admission = AdmissionControl(role, max_calls, cpu_bound=cpu_bound)
        threads = max_calls + admission.max_unread + _SPARE_THREADS
        self._threads = ThreadPoolExecutor(threads, thread_name_prefix=role)
        self._server = grpc.server(self._threads, options=_options(listener), maximum_concurrent_rpcs=threads)
        self.handlers = list(handlers_of(servicers, self.keys, admission))
        self._server.add_generic_rpc_handlers([Routes(self.handlers)])
        if socket:
            self._listen(socket, None)
        if listener:
            self.address = listener.address
            if not listener.is_for_workers:
                self.address = (
                    f"{listener.address.rpartition(':')[0]}:{self._listen(listener.address, listener.tls)}"
                )
            self._add_discovery(admission, [name for name in servicers if ".internal." not in name], check)
        self._server.start()

    def stop(self, grace_seconds: float = 0) -> None:
        """Accepts no new calls, and gives those in flight `grace_seconds` to finish."""
        if self.health:
            self.health.drain()
        self._server.stop(grace_seconds).wait()
        self._threads.shutdown()

    def _listen(self, address: str, tls: Tls | None) -> int:
        try:
            return (
                self._server.add_secure_port(address, tls.for_server())
                if tls
                else self._server.add_insecure_port(address)
            )
        except RuntimeError:
            raise cannot_listen(address) from None

    def _add_discovery(
        self, admission: AdmissionControl, names: list[str], check: Callable[[], object]
    ) -> None:
        from grpc_health.v1 import health, health_pb2_grpc
        from grpc_reflection.v1alpha import reflection

        from sheaf.rpc.health import Health

        self.health = Health(admission, names, check)
        health_pb2_grpc.add_HealthServicer_to_server(self.health.servicer, self._server)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )


def _options(listener: Listener | None) -> list[tuple[str, int]]:
    options = [
        ("grpc.so_reuseport", int(bool(listener and listener.shares_port))),
        ("grpc.max_receive_message_length", MAX_REQUEST_BYTES + _EXPLAINED_BYTES),
        # A delegated call's header lists its key's collections.
        ("grpc.max_metadata_size", 1 << 20),
        ("grpc.http2.min_ping_interval_without_data_ms", 5000),
    ]
    if listener and listener.max_connection_seconds:
        options.append(("grpc.max_connection_age_ms", 1000 * listener.max_connection_seconds))
    return options
