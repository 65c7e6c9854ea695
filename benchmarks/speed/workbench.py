"""What rows share. Each costly thing is made once, when a row first asks for it."""

from __future__ import annotations

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from benchmarks.processes import SHEAF, SHEAF_PYTHON, Served, index_command, serve, wall_seconds
from benchmarks.speed.corpus import Corpus, write_files
from benchmarks.speed.peak_memory import PeakMemory
from benchmarks.speed.timing import default_batches, percentile
from sheaf.ranking.model import WEIGHTS_FILE

MODEL = "english"
_WARM_UP_QUERIES = 20


class Built(NamedTuple):
    folder: Path
    seconds: float
    # Only of a peer, which leaves a core for the sampling.
    peak_megabytes: float = 0.0


class Lifetime(NamedTuple):
    """One `sheaf serve` that takes in a corpus from `sheaf index`, and then answers the queries."""

    index_seconds: float
    batch_milliseconds: float
    peak_megabytes: float


class Workbench:
    def __init__(self, corpus: Corpus, scratch: Path, walk_files: int) -> None:
        self.corpus, self.walk_files = corpus, walk_files
        self._scratch = scratch
        self._peers: dict[str, Built] = {}

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch))

    @cached_property
    def folder(self) -> Path:
        return write_files(self.new_folder(), self.corpus.files.items())

    def index(self, folder: Path, program: Path = SHEAF) -> Built:
        data_dir = self.new_folder()
        return Built(data_dir, wall_seconds(program, *index_command(folder, data_dir)[1:]))

    @cached_property
    def indexed(self) -> Built:
        return self.index(self.folder)

    def data_copy(self) -> Path:
        """The indexed corpus, for a row that changes it."""
        return Path(shutil.copytree(self.indexed.folder, self.new_folder(), dirs_exist_ok=True))

    @cached_property
    def embedded(self) -> Path:
        """The indexed corpus with its vectors. They come from the model cache, once a run has filled it."""
        data_dir = self.data_copy()
        program = (SHEAF_PYTHON, "-m", "benchmarks.recall.program", WEIGHTS_FILE)
        wall_seconds(*program, *index_command(self.folder, data_dir)[1:], "--embedding-model", MODEL)
        return data_dir

    def peer_index(self, peer: str) -> Built:
        if peer not in self._peers:
            folder, output = self.folder, self.new_folder()
            with PeakMemory() as peak:
                seconds = wall_seconds(
                    sys.executable, "-m", "benchmarks.speed.peer_indexing", peer, folder, output
                )
            self._peers[peer] = Built(output, seconds, peak.megabytes)
        return self._peers[peer]

    @property
    def warm_up_queries(self) -> list[str]:
        return self.corpus.spare_queries[:_WARM_UP_QUERIES]

    @property
    def unasked_queries(self) -> list[str]:
        """Neither the measured queries nor those that warm a server up."""
        return self.corpus.spare_queries[_WARM_UP_QUERIES:]

    @contextmanager
    def serving(self, *options: str, data_dir: Path | None = None) -> Iterator[Served]:
        """A new server, by default on the indexed corpus, that has seen none of the measured queries."""
        with serve(data_dir or self.indexed.folder, *options) as served:
            default_batches(served.assembler, self.warm_up_queries)
            yield served

    def lifetime_of(self, folder: Path) -> Lifetime:
        data_dir, queries = self.new_folder(), self.corpus.queries
        with PeakMemory() as peak, serve(data_dir) as served:
            seconds = wall_seconds(*index_command(folder, data_dir))
            default_batches(served.assembler, self.warm_up_queries)
            with peak.paused():
                times = default_batches(served.assembler, queries).milliseconds
        shutil.rmtree(data_dir)
        return Lifetime(seconds, percentile(times, 50), peak.megabytes)

    @cached_property
    def lifetime(self) -> Lifetime:
        return self.lifetime_of(self.folder)
