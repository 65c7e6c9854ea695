"""A gRPC server with reflection and health."""

from __future__ import annotations

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import descriptor_pool

from sheaf.arguments import MAX_REQUEST_BYTES
from sheaf.errors import Reason, SheafError
from sheaf.rpc.handlers import method_handler

_THREADS = 32


class Server:
    """Serves `servicers`, given by the full names of their services."""

    def __init__(self, servicers: Mapping[str, object], address: str, *, discoverable: bool) -> None:
        self._threads = ThreadPoolExecutor(_THREADS, thread_name_prefix="rpc")
        self._server = grpc.server(
            self._threads,
            options=[
                # Else a second server would silently share the port.
                ("grpc.so_reuseport", 0),
                ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
            ],
        )
        for name, servicer in servicers.items():
            methods = descriptor_pool.Default().FindServiceByName(name).methods
            handlers = {m.name: method_handler(m, getattr(servicer, m.name)) for m in methods}
            self._server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(name, handlers)])
        if discoverable:
            self._add_discovery([name for name in servicers if ".internal." not in name])
        try:
            port = self._server.add_insecure_port(address)
        except RuntimeError:
            problem = f"cannot listen on {address}: the port is taken, or the host is not this machine's"
            raise SheafError(Reason.UNAVAILABLE, problem) from None
        self.address = address if address.startswith("unix:") else f"{address.rpartition(':')[0]}:{port}"
        self._server.start()

    def stop(self, grace_seconds: float = 0) -> None:
        self._server.stop(grace_seconds).wait()
        self._threads.shutdown()

    def _add_discovery(self, names: list[str]) -> None:
        from grpc_health.v1 import health, health_pb2, health_pb2_grpc
        from grpc_reflection.v1alpha import reflection

        checks = health.HealthServicer()
        for name in names:
            checks.set(name, health_pb2.HealthCheckResponse.SERVING)
        health_pb2_grpc.add_HealthServicer_to_server(checks, self._server)
        reflection.enable_server_reflection(
            [*names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._server
        )
