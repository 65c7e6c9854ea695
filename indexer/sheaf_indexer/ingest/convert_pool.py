"""Converts files, each in a worker process: a converter is native code that reads what anyone may have written."""

from __future__ import annotations

import math
import resource
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from sheaf.cancellation import raise_if_cancelled
from sheaf.errors import Reason, SheafError
from sheaf_indexer.convert.problems import past_limit
from sheaf_indexer.ingest.workers import WorkerError, Workers, WorkerTimeoutError, serve
from sheaf_indexer.model.converted import Converted

SECONDS, MEMORY_BYTES = 120.0, 1 << 30
_ATTEMPTS = 2


class ConvertPool:
    def __init__(self, count: int, seconds: float = SECONDS, memory_bytes: int = MEMORY_BYTES) -> None:
        self._workers, self._count = Workers(__name__, count), count
        self._seconds, self._memory_bytes = seconds, memory_bytes

    def convert_all(self, files: Sequence[tuple[str, bytes]]) -> Iterator[Converted | SheafError]:
        """From each file's format and bytes, in their order."""
        if len(files) < 2:
            yield from (self.convert(*file) for file in files)
            return
        threads = ThreadPoolExecutor(self._count, "convert")
        try:
            for result in threads.map(lambda file: self.convert(*file), files):
                raise_if_cancelled()
                yield result
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

    def convert(self, name: str, content: bytes) -> Converted | SheafError:
        # A worker may have died for what an earlier file did to it.
        for _ in range(_ATTEMPTS):
            try:
                limits = (self._seconds, self._memory_bytes)
                result: Converted | SheafError = self._workers.run(
                    name, content, *limits, seconds=self._seconds
                )
            except WorkerTimeoutError:
                return past_limit(f"it was not converted within {self._seconds:g} seconds")
            except WorkerError:
                continue
            return result
        problem = f"its converter crashed, or ran out of its {self._memory_bytes >> 20:,} MiB of memory"
        return SheafError(Reason.UNREADABLE, f"{problem}; open it and save it again, or split it")

    def close(self) -> None:
        self._workers.close()


def _convert_within(name: str, content: bytes, seconds: float, memory_bytes: int) -> Converted | SheafError:
    from sheaf_indexer.convert.conversion import convert  # only a worker needs it

    with suppress(ValueError):  # the system's own limit is lower, or it has none of this kind
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # This ends a hung worker whose parent is gone.
    signal.alarm(math.ceil(seconds) + 5)
    try:
        return convert(name, content)
    except SheafError as error:
        return error
    except MemoryError:
        return past_limit(f"it needs more than {memory_bytes >> 20:,} MiB of memory to be converted")
    finally:
        signal.alarm(0)


def work() -> None:
    serve(_convert_within)
