"""Drives a mix of calls at a fixed rate, measures refusals and costs, then brings on each fault.

Prints a table for each part.
"""

from __future__ import annotations

import argparse
import sys
import tarfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from benchmarks.load import refusals
from benchmarks.load.costs import COSTS
from benchmarks.processes import BenchmarkError
from benchmarks.reporting import print_table, progress, some_of
from benchmarks.speed.corpus import Corpus
from sheaf import SheafError
from tests.faults.scenarios import FAULTS
from tests.support.load.mix import Mix
from tests.support.load.outcome import Outcome
from tests.support.load.traffic import Traffic, at_rate, spelled
from tests.support.stage import FULL, Stage

_PARTS = ["mix", "refusals", *COSTS, *FAULTS]
# Each fault fills a store of its own, so it takes an even sample of the corpus.
_FAULT_FILES = 400
_WARM_UP_SECONDS = 2


def _positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make load", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of Markdown, or a .tar.xz of one")
    parser.add_argument(
        "--only", type=some_of(_PARTS), default=_PARTS, metavar="PARTS", help=", ".join(_PARTS)
    )
    parser.add_argument("--rate", type=_positive, default=60, metavar="N", help="the mix's calls a second")
    parser.add_argument("--seconds", type=_positive, default=30, metavar="N", help="how long the mix runs")
    parser.add_argument(
        "--kills", type=_positive, default=FULL.indexer_kills, metavar="N", help="of the indexer"
    )
    parser.add_argument("--chart", type=Path, metavar="FILE", help="also draw the mix, as a PNG")
    return parser.parse_args()


def _row(name: str, traffic: Traffic) -> list[str]:
    latencies = [f"{traffic.milliseconds(rank):.1f}" for rank in (50, 95, 99)]
    return [
        name,
        f"{len(traffic.samples):,}",
        f"{traffic.throughput:.1f}",
        *latencies,
        spelled(traffic.failures),
    ]


def _run_mix(corpus: Corpus, arguments: argparse.Namespace) -> bool:
    with Stage(corpus.files, corpus.queries, FULL) as stage:
        mix = Mix(stage, stage.client(*stage.apart(1, "--redis-url", stage.redis().url)))
        at_rate(mix, arguments.rate, _WARM_UP_SECONDS, stage.megabytes)
        traffic = at_rate(mix, arguments.rate, arguments.seconds, stage.megabytes)
    title = f"{arguments.rate} calls a second for {arguments.seconds} s, on {len(corpus.files):,} documents"
    memory = [megabytes for _, megabytes in traffic.memory]
    print(
        f"{title}. Both services' resident memory: {memory[0]:.0f} MB at first, {max(memory):.0f} at most.\n"
    )
    kinds = sorted({sample.kind for sample in traffic.samples})
    rows = [_row(kind, Traffic([s for s in traffic.samples if s.kind == kind])) for kind in kinds]
    header = ("Call", "Sent", "Answered a second", "p50, ms", "p95, ms", "p99, ms", "Errors and broken caps")
    print_table(header, [*rows, _row("all", traffic)])
    if arguments.chart:
        from benchmarks.load.chart import draw

        draw(traffic, title, arguments.chart)
    return not traffic.failures


def _run_part(name: str, part: Callable[[Stage], Outcome], stage: Stage) -> Outcome:
    """A part that cannot be run does not cost the figures of the others."""
    started = time.monotonic()
    try:
        with stage:
            return part(stage)
    except (BenchmarkError, SheafError, OSError, AssertionError) as error:
        return Outcome(str(error), {"the run ends": False})
    finally:
        progress(f"{name} took {time.monotonic() - started:.0f} s")


def _print_outcomes(heading: str, outcomes: dict[str, Outcome]) -> bool:
    if outcomes:
        print_table((heading, "Measured", "Held"), [(t, o.measured, o.verdict) for t, o in outcomes.items()])
    return not any(outcome.broken for outcome in outcomes.values())


def main() -> int:
    arguments = _arguments()
    try:
        corpus = Corpus(arguments.corpus)
        held = "mix" not in arguments.only or _run_mix(corpus, arguments)
    except (BenchmarkError, SheafError, OSError, tarfile.TarError) as error:
        progress(f"make load: {error}")
        return 1
    scale = replace(FULL, indexer_kills=arguments.kills)
    sample = dict(list(corpus.files.items())[:: max(len(corpus.files) // _FAULT_FILES, 1)])
    if "refusals" in arguments.only:
        with Stage({}, [], scale) as stage:
            held &= _print_outcomes("Refused", refusals.measure(stage))
    for heading, parts, files in (("Cost", COSTS, corpus.files), ("Fault", FAULTS, sample)):
        outcomes = {
            title: _run_part(name, part, Stage(files, corpus.queries, scale))
            for name, (title, part) in parts.items()
            if name in arguments.only
        }
        held &= _print_outcomes(heading, outcomes)
    return int(not held)


if __name__ == "__main__":
    sys.exit(main())
