"""Runs Sheaf as its users do: real processes, from the environment that has its own locked dependencies."""

from __future__ import annotations

import json
import os
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from sheaf import v1
from sheaf.rpc.channel import Channel

ROOT = Path(__file__).resolve().parent.parent
SHEAF = ROOT / ".venv/bin/sheaf"
SHEAF_PYTHON = ROOT / ".venv/bin/python"
# These would send a benchmark's writes to someone's real services.
_REDIRECTIONS = ("SHEAF_ASSEMBLER", "SHEAF_INDEXER", "SHEAF_COLLECTION")

Argument = str | Path


class BenchmarkError(Exception):
    """A figure would not mean what its row says."""


@contextmanager
def running(*command: Argument) -> Iterator[subprocess.Popen[str]]:
    environment = {name: value for name, value in os.environ.items() if name not in _REDIRECTIONS}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment, cwd=ROOT) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(15)
            except subprocess.TimeoutExpired:
                process.kill()


def _failure(process: subprocess.Popen[str]) -> BenchmarkError:
    assert isinstance(process.args, tuple)
    return BenchmarkError(f"exit status {process.wait()} from {' '.join(map(str, process.args))}")


def finish(process: subprocess.Popen[str]) -> None:
    process.communicate()
    if process.returncode:
        raise _failure(process)


def first_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    line: str = process.stdout.readline()
    if not line:
        raise _failure(process)
    return line.strip()


def wall_seconds(*command: Argument) -> float:
    started = time.perf_counter()
    with running(*command) as process:
        finish(process)
    return time.perf_counter() - started


def index_command(folder: Path, data_dir: Path) -> tuple[Argument, ...]:
    """It writes through the `sheaf serve` on `data_dir`, if there is one."""
    return SHEAF, "index", folder, "--data-dir", data_dir, "--json"


@dataclass(frozen=True)
class Served:
    indexer: Channel
    assembler: Channel
    assembler_address: str
    data_dir: Path


@contextmanager
def serve(data_dir: Path, *options: str, program: Sequence[Argument] = (SHEAF,)) -> Iterator[Served]:
    ports = ("--host", "127.0.0.1", "--indexer-port", "0", "--assembler-port", "0", "--log-level", "warning")
    with running(*program, "serve", "--json", "--data-dir", data_dir, *ports, *options) as process:
        addresses = json.loads(first_line(process))
        with (
            closing(Channel(addresses["indexer"], "indexer")) as indexer,
            closing(Channel(addresses["assembler"], "assembler")) as assembler,
        ):
            yield Served(indexer, assembler, addresses["assembler"], data_dir)


def await_vectors(served: Served, collection: str) -> None:
    """Returns at once if there is no model."""
    request = v1.GetStatusRequest(collection=collection)
    while (embedding := served.assembler.call(request, v1.GetStatusResponse).embedding).pending:
        if embedding.problem:
            raise BenchmarkError(embedding.problem)
        time.sleep(0.1)


def one_batch(assembler: Channel, request: v1.CollectContextRequest) -> v1.CollectContextResponse:
    request.max_batches = 1
    (batch,) = assembler.stream(request, v1.CollectContextResponse)
    return batch
