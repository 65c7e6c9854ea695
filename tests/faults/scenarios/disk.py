"""Fills the disk under a running server, then frees it."""

from __future__ import annotations

import resource
import sqlite3
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from sheaf import SheafError
from sheaf.errors import Reason
from sheaf_indexer.bootstrap import STORE_FILE
from tests.support.client import Client
from tests.support.load.mix import Mix
from tests.support.load.outcome import Outcome
from tests.support.load.traffic import back_to_back
from tests.support.processes import eventually
from tests.support.service import Service
from tests.support.stage import Stage

_DISK_MEGABYTES = 96
_MOST_WRITES = 2000
_WRITES = ("append an event", "write a document")


def _mount_small_disk(stage: Stage) -> bool:
    stage.data_dir.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={_DISK_MEGABYTES}m", "tmpfs", str(stage.data_dir)]
    with suppress(OSError):
        if not subprocess.run(mount, capture_output=True).returncode:
            stage.callback(subprocess.run, ["umount", stage.data_dir], check=True)
            return True
    return False


@contextmanager
def _ballast(file: Path) -> Iterator[None]:
    with suppress(OSError), file.open("wb", buffering=0) as ballast:
        for _ in range(_DISK_MEGABYTES + 1):
            ballast.write(bytes(1 << 20))
    yield
    file.unlink()


@contextmanager
def _no_file_may_grow(service: Service) -> Iterator[None]:
    limits = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    yield
    resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, limits)


def _write_until_refused(client: Client) -> tuple[set[str], str]:
    """The store's log has room of its own, so some writes still land."""
    written = set()
    for number in range(_MOST_WRITES):
        try:
            client.write({f"late/{number}.md": b"Some zzlate words. " * 500})
        except SheafError as error:
            return written, error.reason
        written.add(f"late/{number}.md")
    return written, "no error"


def fill(stage: Stage, *, may_mount: bool = True) -> Outcome:
    mounted = may_mount and _mount_small_disk(stage)
    service = stage.serve()
    client = stage.client(service)
    mix = Mix(stage, client)
    # Enough turns that a prompt needs summaries, which are stored when there is room.
    for number in range(60):
        client.append("session-0", f"turn-{number}", ". ".join(stage.topics[:8]))
    with _ballast(stage.data_dir / "ballast") if mounted else _no_file_may_grow(service):
        written, refusal = _write_until_refused(client)
        with back_to_back(mix, 2) as traffic:
            time.sleep(stage.scale.seconds)
            eventually(lambda: len(traffic.samples) >= 60)
        client.call("BuildPrompt", session_id="session-0", max_tokens=500)
    client.write({"late/last.md": b"The last zzlate words."})
    service.kill()
    with closing(sqlite3.connect(stage.data_dir / STORE_FILE)) as store:
        (integrity,) = store.execute("PRAGMA integrity_check(1)").fetchone()
    service.start()
    client = stage.client(service)
    stored = {path for path in client.stored_paths() if path.startswith("late/")}
    found = {path for path, _ in client.ranking("zzlate")}
    reads = [sample.failure for sample in traffic.samples if sample.kind not in _WRITES]
    failed_reads = sum(failure not in ("", Reason.TOKEN_STALE) for failure in reads)
    write_failures = {sample.failure for sample in traffic.samples if sample.kind in _WRITES}
    return Outcome(
        f"on {'a full tmpfs' if mounted else 'a file size limit'}, writes gave {refusal}; {failed_reads} of "
        f"{len(reads):,} reads failed; SQLite's integrity check: {integrity}",
        {
            "the error is clear": refusal == Reason.DISK_FULL and write_failures <= {"", Reason.DISK_FULL},
            "reads go on": not failed_reads,
            "nothing is corrupted": integrity == "ok" and stored == found == written | {"late/last.md"},
        },
    )
