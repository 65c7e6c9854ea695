"""What correcting a typo costs among a million distinct words."""

from __future__ import annotations

import random
from collections.abc import Iterator
from itertools import chain
from statistics import median

from benchmarks.processes import BenchmarkError
from benchmarks.speed.corpus import QUERY_COUNT, write_files
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import default_batches
from benchmarks.speed.workbench import Workbench

_WORDS, _WORDS_A_FILE = 1_000_000, 500
_SYLLABLES = [
    first + vowel + last for first in "bcdfghklmnprstvw" for vowel in "aeiou" for last in ("", *"nrs")
]
_SHORTEST_MISTYPED = 6


def _made_up_files() -> Iterator[tuple[str, bytes]]:
    """Words that can be spoken have many near neighbours, which is the hard case."""
    rng, words = random.Random(0), dict[str, None]()
    while len(words) < _WORDS:
        words["".join(rng.choices(_SYLLABLES, k=rng.randint(2, 4)))] = None
    listed = list(words)
    for start in range(0, _WORDS, _WORDS_A_FILE):
        yield f"made-up/{start}.md", " ".join(listed[start : start + _WORDS_A_FILE]).encode()


def _mistyped(query: str) -> str:
    """With two letters swapped in the middle of its longest plain word. Empty if it has none to spoil."""
    word = max((word for word in query.split() if word.isascii() and word.isalpha()), key=len, default="")
    middle = len(word) // 2
    if len(word) < _SHORTEST_MISTYPED or word[middle - 1] == word[middle]:
        return ""
    return query.replace(word, word[: middle - 1] + word[middle] + word[middle - 1] + word[middle + 1 :])


def typo(bench: Workbench) -> Iterator[Result]:
    folder = write_files(bench.new_folder(), chain(bench.corpus.files.items(), _made_up_files()))
    # Each has a query of its own, so that neither finds the other's terms in memory.
    typos = list(filter(None, map(_mistyped, bench.unasked_queries)))[: QUERY_COUNT + 1]
    with bench.serving(data_dir=bench.index(folder).folder) as served:
        first = default_batches(served.assembler, [typos.pop()]).milliseconds[0]
        pairs = [
            default_batches(served.assembler, pair) for pair in zip(bench.corpus.queries, typos, strict=False)
        ]
    if sum(bool(pair.replies[1].batch.corrections) for pair in pairs) < 0.8 * len(pairs):
        raise BenchmarkError("over a fifth of the typos were not corrected")
    right, wrong = (median(pair.milliseconds[number] for pair in pairs) for number in (0, 1))
    what = "A batch with a typo, among a million words"
    yield Result(f"{what}, p50", wrong, "with none", right, "ms", Target("at most", 2))
    yield Result(f"{what}, a server's first", first, "with none", right, "ms", Target("at most"))
