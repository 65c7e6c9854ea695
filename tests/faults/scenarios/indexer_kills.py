"""Kills the indexer while it migrates a store, and then while documents, events and notes are being written."""

from __future__ import annotations

import random
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import count

from sheaf import SheafError, v1
from tests.faults.scenarios import migration_kills
from tests.support.client import Client
from tests.support.load.outcome import Outcome
from tests.support.processes import eventually
from tests.support.service import Service
from tests.support.stage import Stage

_WORD = "ledger"
_LONGEST_PAUSE_SECONDS = 0.05
_KILLS_FOR_EACH_IN_A_MIGRATION = 10


def _text(number: int) -> str:
    return f"The {_WORD} holds entry {number}." + " It was checked." * (number % 7)


class _Writers:
    """Keeps the number of each write that was acknowledged. One that failed may or may not have landed."""

    def __init__(self, client: Client) -> None:
        self._client, self._numbers = client, count()
        self.documents: list[int] = []
        self.events: list[int] = []
        self.notes: list[int] = []

    def write_through_a_kill(self, indexer: Service, pause: float) -> None:
        jobs = [(self._document, self.documents), (self._event, self.events), (self._note, self.notes)]
        before, stop = [len(done) for _, done in jobs], threading.Event()
        with ThreadPoolExecutor(len(jobs)) as pool:
            running = [pool.submit(self._keep_writing, *job, stop) for job in jobs]
            try:
                eventually(lambda: all(len(done) > was for (_, done), was in zip(jobs, before, strict=True)))
                time.sleep(pause)
                indexer.kill()
            finally:
                stop.set()
            indexer.start()
        for writer in running:
            writer.result()

    def _keep_writing(self, write: Callable[[int], bool], done: list[int], stop: threading.Event) -> None:
        while not stop.is_set():
            with suppress(SheafError):
                if write(number := next(self._numbers)):
                    done.append(number)

    def _document(self, number: int) -> bool:
        self._client.write({f"{number}.md": _text(number).encode()})
        return True

    def _event(self, number: int) -> bool:
        self._client.append(_WORD, str(number), _text(number))
        return True

    def _note(self, number: int) -> bool:
        batch = self._client.batch(
            topic=_WORD, max_docs=2, memory_mode=v1.MEMORY_MODE_VAULT_NOTE, memory_path=f"memory/{number}.md"
        )
        return batch.memory_write.status == v1.WRITE_STATUS_WRITTEN


def _await_both(client: Client) -> None:
    def answer() -> bool:
        with suppress(SheafError):
            return bool(client.call("ListCollections") and client.call("GetStatus"))
        return False

    eventually(answer)


def _lost(client: Client, writers: _Writers, stored: set[str]) -> int:
    events = {e.event_id: e.content for e in client.listed("ListEvents", "events", session_id=_WORD)}
    kept = [
        *(
            f"{n}.md" in stored and client.call("ReadDocument", path=f"{n}.md").content == _text(n)
            for n in writers.documents
        ),
        *(events.get(str(n)) == _text(n) for n in writers.events),
        *(client.call("LoadMemory", memory_path=f"memory/{n}.md").topic == _WORD for n in writers.notes),
    ]
    return kept.count(False)


def kill_during_writes(stage: Stage) -> Outcome:
    kills, chance = stage.scale.indexer_kills, random.Random(0)
    in_migrations = -(-kills // _KILLS_FOR_EACH_IN_A_MIGRATION)
    indexer, assembler = stage.apart(1)
    client = stage.client(indexer, assembler)
    migration_kills.kill_while_migrating(stage, indexer, in_migrations, chance)
    # Its key for tokens was that of the store that has been replaced.
    assembler.stop()
    assembler.start()
    _await_both(client)
    migrated, earlier = migration_kills.is_whole(stage, indexer, assembler), client.stored_paths()
    client.write({"first.md": _text(0).encode()})
    writers = _Writers(client)
    for _ in range(kills - in_migrations):
        writers.write_through_a_kill(indexer, chance.uniform(0, _LONGEST_PAUSE_SECONDS))
        _await_both(client)
    stored, ranking = client.stored_paths(), client.ranking(_WORD)
    lost = _lost(client, writers, stored)
    indexer.stop()
    shutil.rmtree(stage.data_dir / "index")
    indexer.start()
    _await_both(client)
    agrees = sorted(path for path, _ in ranking) == sorted(stored - earlier) and ranking == client.ranking(
        _WORD
    )
    return Outcome(
        f"{kills:,} kills, {in_migrations} of them in a migration; {lost} lost of "
        f"{len(writers.documents):,} documents, "
        f"{len(writers.events):,} events and {len(writers.notes):,} notes acknowledged; "
        f"the index ranks {'as' if agrees else 'unlike'} one built afresh",
        {
            "the migrated store is whole": migrated and earlier <= stored,
            "nothing acknowledged is lost": not lost,
            "the index agrees with the store": agrees,
        },
    )
