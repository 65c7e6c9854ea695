"""Each fault, by its name: what happens, and the function that brings it on."""

from __future__ import annotations

from collections.abc import Callable

from tests.faults.scenarios import assemblers, disk, index_files, indexer_kills, overload, redis_outages
from tests.support.load.outcome import Outcome
from tests.support.stage import Stage

FAULTS: dict[str, tuple[str, Callable[[Stage], Outcome]]] = {
    "indexer": ("`kill -9` of the indexer during migrations and writes", indexer_kills.kill_during_writes),
    "assembler": ("An assembler is killed mid-stream", assemblers.kill_mid_stream),
    "redis": ("Redis is killed, frozen or flushed", redis_outages.interrupt),
    "index": ("Index files are deleted or damaged", index_files.spoil),
    "disk": ("The disk is full", disk.fill),
    "overload": ("Three times the load it can carry", overload.overload),
    "restart": ("A rolling restart of two assemblers", assemblers.restart_in_turn),
}
