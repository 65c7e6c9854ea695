"""Spoils the index's files in several ways, under a running server and under a stopped one."""

from __future__ import annotations

import shutil
import time
from pathlib import Path

from sheaf import SheafError
from tests.support.load.outcome import Outcome
from tests.support.stage import Stage

_TOPICS = 10


def _largest(index: Path) -> Path:
    return max(index.glob("*/*"), key=lambda file: file.stat().st_size)


def _flip_a_byte(index: Path) -> None:
    with _largest(index).open("r+b") as file:
        middle = file.seek(0, 2) // 2
        file.seek(middle)
        (byte,) = file.read(1)
        file.seek(middle)
        file.write(bytes([byte ^ 0xFF]))


def _empty_every_file(index: Path) -> None:
    for file in index.glob("*/*"):
        file.write_bytes(b"")


def spoil(stage: Stage) -> Outcome:
    index = stage.data_dir / "index"
    service = stage.serve()
    stage.client(service).write(stage.files)

    def rankings() -> object:
        client = stage.client(service)
        try:
            return [client.ranking(topic) for topic in stage.topics[:_TOPICS]]
        except SheafError as error:
            return error.reason

    expected, same, seconds = rankings(), [], []
    # The server is new each time, so that it has not yet read what is spoiled.
    for harm, running in ((_flip_a_byte, False), (shutil.rmtree, False), (_empty_every_file, True)):
        service.stop()
        started = time.monotonic()
        if running:
            service.start()
        harm(index)
        if not running:
            service.start()
        same.append(rankings() == expected)
        seconds.append(time.monotonic() - started)
    shutil.rmtree(index)
    stage.client(service).write({"later.md": b"Written after the zzdamage."})
    takes_writes = [path for path, _ in stage.client(service).ranking("zzdamage")] == ["later.md"]
    return Outcome(
        f"{sum(same)} of {len(same)} kinds of damage left the rankings of {len(stage.files)} documents unchanged; "
        f"at most {max(seconds):.1f} s from start to answers",
        {
            "rankings are unchanged": isinstance(expected, list) and any(expected) and all(same),
            "writes go on, and are saved": takes_writes and any(index.glob("*/manifest")),
        },
    )
