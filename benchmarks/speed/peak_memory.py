"""The peak memory of a group of processes."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

# PSS divides a shared page among the processes that map it, so a sum counts it once. Only Linux has it.
MEASURE = "PSS" if psutil.LINUX else "RSS"
_INTERVAL_SECONDS = 0.1


class PeakMemory:
    """Samples the sum over every process started inside the `with` block, and their descendants."""

    def __enter__(self) -> PeakMemory:
        self.megabytes = 0.0
        self._earlier = set(psutil.Process().children(recursive=True))
        self._done, self._sampling = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._watch)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """A sample stalls its process for longer the larger that is, so timed calls get one only at their end."""
        with self._sampling:
            yield
        self._sample()

    def _watch(self) -> None:
        while not self._done.wait(_INTERVAL_SECONDS):
            self._sample()

    def _sample(self) -> None:
        with self._sampling:
            total = 0
            for process in set(psutil.Process().children(recursive=True)) - self._earlier:
                with suppress(psutil.NoSuchProcess):
                    total += process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
            self.megabytes = max(self.megabytes, total / 1e6)
