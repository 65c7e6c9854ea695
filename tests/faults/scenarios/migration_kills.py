"""Kills the indexer while it migrates a store that release 0.1 made."""

from __future__ import annotations

import random
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import sheaf
from sheaf_indexer.store import saved_requests
from tests.release.contents import assert_is_whole
from tests.release.recorded import old_data_dir
from tests.support.service import Service
from tests.support.stage import Stage

# Each is rewritten, so that the migration lasts long enough to be hit and spills into SQLite's log.
_SAVED_REQUESTS = {number.to_bytes(16): number.to_bytes(4) * 100 for number in range(10_000)}
_START_SECONDS = 60


def _store(data_dir: Path) -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(data_dir / "store.sqlite3"))


def _put_old_store(data_dir: Path) -> None:
    shutil.rmtree(data_dir)
    with _store(old_data_dir(data_dir)) as store, store:
        store.executemany("INSERT INTO token_settings VALUES (?, 1 << 40, ?)", _SAVED_REQUESTS.items())


def _is_old(stage: Stage) -> bool:
    """Asks a copy, so that it is the next indexer that recovers the store."""
    copy = shutil.copytree(stage.data_dir, stage.folder / "copy")
    with _store(copy) as store:
        (version,) = store.execute("SELECT value FROM meta WHERE name = 'format_version'").fetchone()
    shutil.rmtree(copy)
    return bool(version == b"1")


def _spawn_until_migrating(indexer: Service) -> None:
    give_up, logged = time.monotonic() + _START_SECONDS, b""
    with indexer.log.open("rb") as log:
        log.seek(0, 2)
        indexer.spawn()
        while b"migrating the store" not in (logged := logged + log.read()):
            assert time.monotonic() < give_up, f"no migration began: {logged[-500:]!r}"
            time.sleep(0.001)


def kill_while_migrating(stage: Stage, indexer: Service, kills: int, chance: random.Random) -> None:
    """A kill counts only if the store is still of format 1 after it. The indexer is running again at the end."""
    indexer.stop()
    _put_old_store(stage.data_dir)
    longest_pause = 0.5
    while kills:
        _spawn_until_migrating(indexer)
        time.sleep(pause := chance.uniform(0, longest_pause))
        indexer.kill()
        if _is_old(stage):
            kills -= 1
        else:
            longest_pause = pause
            assert _has_every_request(stage.data_dir), "a migration that ended lost a saved request"
            _put_old_store(stage.data_dir)
    indexer.start()


def _has_every_request(data_dir: Path) -> bool:
    with _store(data_dir) as store:
        rows = dict(store.execute("SELECT digest, settings FROM token_settings"))
    return all(
        saved_requests.ciphered(digest, rows.get(saved_requests.row_key(digest), b"")) == request
        for digest, request in _SAVED_REQUESTS.items()
    )


def is_whole(stage: Stage, indexer: Service, assembler: Service) -> bool:
    with sheaf.Client(assembler.addresses["assembler"], indexer=indexer.addresses["indexer"]) as client:
        assert_is_whole(client)
    return _has_every_request(stage.data_dir)
