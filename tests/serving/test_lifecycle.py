"""Health, draining and worker processes."""

import errno
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from sheaf import SheafError
from tests.support.probes import await_metric, is_serving, metric, writes_held
from tests.support.processes import PATIENCE_SECONDS, eventually

WATCHED = ("--health-port", 0, "--metrics-port", 0)


def workers_of(service):
    threads = Path(f"/proc/{service.process.pid}/task").iterdir()
    return [int(pid) for thread in threads for pid in (thread / "children").read_text().split()]


def refuses_connections(address):
    """Not asked with gRPC, whose call can hang if it connects just as the server stops listening."""
    host, port = address.rsplit(":", 1)
    with socket.socket() as probe:
        return probe.connect_ex((host, int(port))) == errno.ECONNREFUSED


def test_an_assembler_is_alive_but_not_ready_without_its_indexer(stage):
    indexer, assembler = stage.apart(1, *WATCHED)
    probe = assembler.addresses["health"]
    eventually(lambda: is_serving(probe) and is_serving(indexer.addresses["health"]))
    indexer.kill()
    eventually(lambda: not is_serving(probe))
    assert not is_serving(assembler.addresses["assembler"], "")
    assert metric(assembler, "sheaf_ready") == 0
    assert is_serving(probe, "liveness")
    indexer.start()
    eventually(lambda: is_serving(probe))


def test_a_pair_is_not_ready_until_its_index_is_open(stage):
    service = stage.serve("", *WATCHED)
    stage.client(service).write({"a.md": b"otter"})
    service.stop()
    (lock,) = (stage.data_dir / "index").glob("*.lock")
    with FileLock(lock):
        service.start()
        assert not is_serving(service.addresses["health"])
    eventually(lambda: is_serving(service.addresses["health"]))


def test_every_worker_turns_not_ready_for_the_drain_delay(stage):
    service = stage.serve("", "--workers", 2, "--drain-delay", 600)
    stage.callback(service.kill)
    for worker in workers_of(service):
        stage.callback(os.kill, worker, signal.SIGKILL)
    service.process.terminate()
    eventually(lambda: not any(is_serving(service.addresses["assembler"]) for _ in range(30)))


def test_a_server_is_not_ready_while_none_of_its_workers_runs(stage):
    service = stage.serve("", "--workers", 2, *WATCHED)
    probe = service.addresses["health"]
    eventually(lambda: is_serving(probe))

    def is_ready_without_them():
        for worker in workers_of(service):
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
        return is_serving(probe)

    eventually(lambda: not is_ready_without_them())
    eventually(lambda: is_serving(probe) and is_serving(service.addresses["assembler"]))


def test_a_drain_turns_not_ready_then_ends_the_calls_in_hand(stage):
    service = stage.serve("", *WATCHED)
    with ThreadPoolExecutor() as pool, writes_held(stage.data_dir):
        in_hand = pool.submit(stage.client(service).append, "chat", "1", "An otter swims.")
        eventually(lambda: metric(service, "sheaf_requests_in_flight", role="indexer"))
        await_metric(service, "sheaf_requests_in_flight", 1, role="assembler")
        service.process.terminate()
        eventually(lambda: refuses_connections(service.addresses["assembler"]))
        assert not is_serving(service.addresses["health"])
        assert is_serving(service.addresses["health"], "liveness")
        assert not in_hand.done()
    in_hand.result()
    assert service.process.wait(PATIENCE_SECONDS) == 0


def test_a_signal_stops_the_server_whichever_thread_takes_it(stage):
    service = stage.serve("indexer")
    eventually(lambda: service.log_lines())
    # Linux offers a signal first to the thread whose id it was sent to.
    threads = sorted(int(thread.name) for thread in Path(f"/proc/{service.process.pid}/task").iterdir())
    os.kill(next(thread for thread in threads if thread != service.process.pid), signal.SIGTERM)
    assert service.process.wait(PATIENCE_SECONDS) == 0


def test_calls_are_still_taken_during_the_drain_delay(stage):
    service = stage.serve("", "--drain-delay", 600)
    stage.callback(service.kill)
    service.process.terminate()
    eventually(lambda: not is_serving(service.addresses["assembler"]))
    client = stage.client(service)
    client.write({"a.md": b"otter"})
    assert client.batch(topic="otter").documents


def test_a_drain_ends_at_its_timeout_though_a_write_is_stuck(stage):
    service = stage.serve("", "--drain-timeout", 0.2, *WATCHED)
    with ThreadPoolExecutor() as pool, writes_held(stage.data_dir):
        stuck = pool.submit(stage.client(service).write, {"a.md": b"otter"})
        for _ in range(5):  # a health check is in flight for a moment, too
            await_metric(service, "sheaf_requests_in_flight", 1, role="indexer")
        service.process.terminate()
        assert service.process.wait(PATIENCE_SECONDS) == 0
    assert stuck.exception().reason == "UNAVAILABLE"


def test_workers_share_a_port_are_replaced_and_end_with_their_parent(stage):
    service = stage.serve("", "--workers", 2, *WATCHED)
    stage.client(service).write({"a.md": b"An otter.", "b.md": b"Another otter."})
    # Each process has a cache of its own, and each new connection goes to either.
    hits = [stage.client(service).batch(topic="otter").cache.hit for _ in range(40)]
    assert hits.count(False) == 2
    await_metric(service, "sheaf_requests_total", len(hits), method="CollectContext")

    def reaches_a_new_process():
        with suppress(SheafError):
            return not stage.client(service).batch(topic="otter").cache.hit

    worker, _ = workers_of(service)
    os.kill(worker, signal.SIGKILL)
    eventually(reaches_a_new_process)
    service.kill()
    eventually(lambda: refuses_connections(service.addresses["assembler"]))
