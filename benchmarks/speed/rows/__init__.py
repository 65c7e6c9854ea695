"""A row is a function that takes the workbench and yields results. Its name here is the one `--only` takes."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from benchmarks.speed.results import Result
from benchmarks.speed.rows import density, growth, meaning, prompting, reading, release, spelling, writing
from benchmarks.speed.workbench import Workbench

ROWS: dict[str, Callable[[Workbench], Iterator[Result]]] = {
    "ranking": reading.ranking,
    "batch": reading.batch,
    "redis": reading.from_redis,
    "typo": spelling.typo,
    "command": reading.command,
    "indexing": writing.indexing,
    "change": writing.change,
    "busy": writing.busy,
    "memory": growth.memory,
    "tenfold": growth.tenfold,
    "walk": growth.walk,
    "workers": growth.workers,
    "prompt": prompting.prompt,
    "users": prompting.users,
    "density": density.density,
    "release": release.release,
    "embedding": meaning.embedding,
    "hybrid": meaning.hybrid,
    "million": meaning.million,
}
