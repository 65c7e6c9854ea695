"""Worker processes that each run one function, with its arguments and its result pickled over pipes."""

from __future__ import annotations

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_IDLE_SECONDS = 3.0


class WorkerError(Exception):
    """The worker could not be started, or ended without an answer."""


class WorkerTimeoutError(WorkerError):
    pass


class Workers:
    """A worker ends when its pipe closes, so none outlives this process, and an idle one frees its memory."""

    def __init__(self, module: str, count: int) -> None:
        """The module's `work` must call `serve`."""
        self._command = [sys.executable, "-P", "-c", f"from {module} import work; work()"]
        self._slots, self._lock = threading.Semaphore(count), threading.Lock()
        self._idle: dict[subprocess.Popen[bytes], threading.Timer] = {}

    def run(self, *arguments: object, seconds: float | None = None) -> Any:
        with self._slots:
            worker, expired = self._take(), threading.Event()

            def expire() -> None:
                expired.set()
                worker.kill()

            deadline = _after(seconds, expire) if seconds else None
            assert worker.stdin and worker.stdout
            try:
                pickle.dump(arguments, worker.stdin, pickle.HIGHEST_PROTOCOL)
                worker.stdin.flush()
                result = pickle.load(worker.stdout)
            except BaseException as error:
                _end(worker)
                if isinstance(error, OSError | EOFError | pickle.UnpicklingError):
                    raise (WorkerTimeoutError if expired.is_set() else WorkerError)() from None
                raise
            finally:
                if deadline:
                    deadline.cancel()
            with self._lock:
                self._idle[worker] = _after(_IDLE_SECONDS, lambda: self._retire(worker))
            return result

    def close(self) -> None:
        for worker in list(self._idle):
            self._retire(worker)

    def _take(self) -> subprocess.Popen[bytes]:
        with self._lock:
            worker, timer = self._idle.popitem() if self._idle else (None, None)
        if timer:
            timer.cancel()
        pipe = subprocess.PIPE
        try:
            return worker or subprocess.Popen(
                self._command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
            )
        except OSError:
            raise WorkerError from None

    def _retire(self, worker: subprocess.Popen[bytes]) -> None:
        with self._lock:
            timer = self._idle.pop(worker, None)
        if timer:
            timer.cancel()
            _end(worker)


def _after(seconds: float, action: Callable[[], None]) -> threading.Timer:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
    return timer


def _end(worker: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), worker:
        worker.kill()


def serve(function: Callable[..., object]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.nice(10)  # reads come first
    # A batch makes millions of objects that die with it, and by default they would be scanned every 700.
    gc.set_threshold(200_000)
    # What a library prints must not end up among the results.
    results = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while True:
        pickle.dump(function(*pickle.load(sys.stdin.buffer)), results, pickle.HIGHEST_PROTOCOL)
        results.flush()
