"""More assembler processes on one port, so that packing can use more than one core."""

from __future__ import annotations

import json
import logging
import os
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict

from sheaf.errors import Reason, SheafError, cannot_listen
from sheaf.telemetry import metrics
from sheaf_app.settings import Settings

_log = logging.getLogger(__name__)
_WATCH_SECONDS = 0.5


def unshared_port(host: str, port: int) -> int:
    """Checks that the port is free. Workers set SO_REUSEPORT, so binding would not reveal another server."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.create_server((host.strip("[]"), port), family=family) as probe:
            return int(probe.getsockname()[1])
    except OSError:
        raise cannot_listen(f"{host}:{port}") from None


class Workers:
    """Each reads its settings from a pipe, and stops when the pipe closes, however this process ends."""

    def __init__(self, count: int, settings: Settings) -> None:
        self._settings = settings
        self._stopping = threading.Event()
        # Without it, a worker started just as the others are stopped would be waited for without end.
        self._lock = threading.Lock()
        self._processes = [self._spawn() for _ in range(count)]
        self._started = set(filter(_has_started, self._processes))
        if len(self._started) < count:
            self.signal_stop()
            raise SheafError(Reason.UNAVAILABLE, "an assembler worker did not start; its log has the cause")
        threading.Thread(target=self._replace_the_dead, name="workers", daemon=True).start()

    def check(self) -> None:
        if not any(process in self._started and process.poll() is None for process in self._processes):
            raise SheafError(Reason.UNAVAILABLE, "no assembler worker is running")

    def signal_stop(self) -> None:
        with self._lock:
            self._stopping.set()
        for process in self._processes:
            with suppress(OSError):
                assert process.stdin
                process.stdin.close()

    def close(self) -> None:
        self.signal_stop()
        for process in self._processes:
            process.wait()

    def _spawn(self) -> subprocess.Popen[bytes]:
        command = [sys.executable, "-P", "-m", "sheaf_app.runtime.server"]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        assert process.stdin
        with suppress(BrokenPipeError):  # it has died already, and is treated like any that dies
            process.stdin.write(json.dumps(asdict(self._settings)).encode() + b"\n")
        return process

    def _replace_the_dead(self) -> None:
        while not self._stopping.wait(_WATCH_SECONDS):
            for number, process in enumerate(self._processes):
                # Starting a process may fail when memory is short. The next round tries again.
                with self._lock, suppress(OSError):
                    if process.poll() is not None and not self._stopping.is_set():
                        self._processes[number] = self._successor(process)
            self._started = {p for p in self._processes if p in self._started or _has_started(p)}

    def _successor(self, dead: subprocess.Popen[bytes]) -> subprocess.Popen[bytes]:
        _log.warning("an assembler worker ended with status %d; starting another", dead.returncode)
        if metrics.SHARED_FOLDER_VARIABLE in os.environ:
            from prometheus_client import multiprocess

            multiprocess.mark_process_dead(dead.pid)  # type: ignore[no-untyped-call]
        return self._spawn()


def _has_started(process: subprocess.Popen[bytes]) -> bool:
    """Waits until it listens, or ends."""
    return bool(process.stdout and process.stdout.readline())
