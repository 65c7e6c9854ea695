"""Runs the services on the network until they are told to stop. As a module, it is an assembler worker."""

from __future__ import annotations

import gc
import json
import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from sheaf.errors import cannot_listen
from sheaf.rpc.health import serve_probes
from sheaf.telemetry import logs, metrics, traces
from sheaf_app.listen_address import address_of, check_listen_address
from sheaf_app.runtime.cpu_count import usable_cores
from sheaf_app.runtime.services import Services
from sheaf_app.runtime.workers import Workers, unshared_port
from sheaf_app.settings import Settings, listed
from sheaf_assembler.budget import tokenizers

_log = logging.getLogger(__name__)
ROLES = ("indexer", "assembler")


@contextmanager
def served(
    settings: Settings, roles: tuple[str, ...], *, is_worker: bool = False
) -> Iterator[dict[str, str]]:
    """Yields each listener's address by name, and drains on exit."""
    check_listen_address(
        settings,
        has_keys=bool(settings.api_keys_file or (roles == ("indexer",) and listed(settings.service_key))),
    )
    indexer = "" if "indexer" in roles else settings.indexer or f"127.0.0.1:{settings.indexer_port}"
    with Services(replace(settings, assembler="", indexer=indexer), discover=False, serving=True) as services:
        count = (settings.workers or usable_cores()) if "assembler" in roles else 1
        addresses = _start_telemetry(services, roles, count, is_worker=is_worker)
        workers, gateways = None, services.enter_context(ExitStack())
        if "indexer" in roles:
            addresses["indexer"] = services.start_indexer(address_of(settings.host, settings.indexer_port))
        if "assembler" in roles:
            port = (
                unshared_port(settings.host, settings.assembler_port)
                if count > 1
                else settings.assembler_port
            )
            # Loaded now, or the first caller would wait for it.
            tokenizers.counter(tokenizers.DEFAULT_TOKENIZER)
            address = address_of(settings.host, port)
            # An indexer does half of a batch's work, so its process is full without any packing.
            only_workers = count > 1 and "indexer" in roles
            if count > 1:
                theirs = replace(services.settings_for_workers(), assembler_port=port, workers=1)
                workers = Workers(count if only_workers else count - 1, theirs)
                services.callback(workers.close)
            if workers and only_workers:
                addresses["assembler"] = services.start_assembler(address, check_workers=workers.check)
            else:
                addresses["assembler"] = services.start_assembler(address, shared=count > 1 or is_worker)
        if not is_worker:
            addresses |= _start_gateways(services, gateways, roles)
            _log.info("serving", extra={"fields": addresses})
        # Objects made at start-up live for ever, so the garbage collector need not scan them.
        gc.freeze()
        # A call makes thousands of objects that die with it, and by default they would be scanned every 700.
        gc.set_threshold(20_000)
        # A read releases the GIL many times, and by default waits 5 ms each time to get it back from a writer.
        # With a much shorter interval, waiting threads would use up the core on wake-ups under load.
        sys.setswitchinterval(0.002)
        yield addresses
        _drain(services, gateways, workers, settings.drain_delay)


def _start_telemetry(
    services: Services, roles: tuple[str, ...], processes: int, *, is_worker: bool
) -> dict[str, str]:
    settings = services.settings
    services.callback(logs.start(settings.log_level).close)
    if endpoint := settings.otlp_endpoint or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        services.callback(traces.start(endpoint, "sheaf" if len(roles) > 1 else f"sheaf-{roles[0]}"))
    if settings.metrics_port is None:
        return {}
    if processes > 1:
        os.environ[metrics.SHARED_FOLDER_VARIABLE] = services.private_folder
    metrics.enable()
    if is_worker:
        return {}
    try:
        server = metrics.serve(settings.host.strip("[]"), settings.metrics_port)
    except OSError:
        raise cannot_listen(address_of(settings.host, settings.metrics_port)) from None
    return {"metrics": address_of(settings.host, server.server_port)}


def _start_gateways(services: Services, gateways: ExitStack, roles: tuple[str, ...]) -> dict[str, str]:
    settings, addresses = services.settings, {}
    # The assembler is ready only if its indexer is, so its health covers both.
    if settings.health_port is not None and (health := services.servers[roles[-1]].health):
        port = unshared_port(settings.host, settings.health_port)
        addresses["health"] = address_of(settings.host, port)
        services.callback(serve_probes(health, addresses["health"]).stop, 0)
    if settings.http_port is not None:
        from sheaf_app.gateways.asgi_server import WebServer
        from sheaf_app.gateways.http import http_app

        app = http_app({role: services.channel(role) for role in roles}, settings.max_calls)
        web = WebServer(app, settings, services.servers[roles[0]].keys)
        addresses["http"] = web.address
        gateways.callback(web.close)
    if "indexer" in roles:
        services.announce()
    return addresses


def _drain(services: Services, gateways: ExitStack, workers: Workers | None, delay: float) -> None:
    """Reports not ready, waits for load balancers to notice, then lets the calls in flight finish."""
    servers = [services.servers[role] for role in reversed(ROLES) if role in services.servers]
    for server in servers:
        assert server.health
        server.health.drain()
    if workers:
        workers.signal_stop()  # each does the same on its own
    time.sleep(delay)
    deadline = time.monotonic() + services.settings.drain_timeout
    gateways.close()
    for server in servers:
        server.stop(max(deadline - time.monotonic(), 0))
        if workers:
            workers.close()  # they need the indexer until they end


def stop_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    return stop


def _work() -> None:
    # Ignores signals sent to the whole process group: the parent decides when workers stop.
    stop_signal()
    with served(Settings(**json.loads(sys.stdin.buffer.readline())), ("assembler",), is_worker=True):
        print("started", flush=True)
        sys.stdin.buffer.read()


if __name__ == "__main__":
    _work()
