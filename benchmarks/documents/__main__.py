"""Measures the conversion of real documents, beside markitdown."""

from __future__ import annotations

import argparse
import sys
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from markitdown import MarkItDown

from benchmarks.documents import fidelity, speed
from benchmarks.processes import BenchmarkError, serve
from benchmarks.reporting import print_table, progress
from sheaf import SheafError

# Each row's title, what it counts among what, and the share that Sheaf must reach.
_SCORES = [
    ("Phrases in the text", "found", "phrases", 0.95),
    ("Phrases cited on their page", "cited", "paged", 0.9),
    ("Unreadable files named", "named", "unreadable", 1.0),
    ("Readable files with text and no markup", "clean", "readable", 1.0),
]


def _verdict(is_met: bool, target: str) -> str:
    return f"{'meets' if is_met else 'misses'} {target}"


def _print_all(folder: Path, scratch: Path) -> None:
    files, markitdown = fidelity.load(folder), MarkItDown()
    progress("Reading each file")
    with serve(scratch / "data") as served:
        own = sum((fidelity.by_sheaf(served, file) for file in files), Counter[str]())
    peer = sum((fidelity.by_markitdown(markitdown, file) for file in files), Counter[str]())
    rows = [
        [
            title,
            f"{own[part]} of {own[whole]}",
            str(peer[part]),
            _verdict(own[part] >= share * own[whole], f"{share:.0%}"),
        ]
        for title, part, whole, share in _SCORES
    ]
    progress("Timing")
    ours, theirs = speed.conversion_seconds([file.path for file in files], markitdown)
    faster = f"{theirs / ours:.1f} times as fast; {_verdict(theirs >= 5 * ours, '5')}"
    print_table(
        ["", "Sheaf", "markitdown", "Target"],
        [*rows, ["Conversion", f"{ours:.2f} s", f"{theirs:.2f} s", faster]],
    )
    short, long = (speed.indexing_cost(scratch, pages) for pages in (100, 1000))
    print_table(
        ["`sheaf index` of a PDF", "100 pages", "1,000 pages", "Ratio", "Target"],
        [
            [title, f"{few:.1f}", f"{many:.1f}", f"{many / few:.2f}", _verdict(many <= most * few, str(most))]
            for title, few, many, most in zip(("Seconds", "Peak MB"), short, long, (10, 2), strict=True)
        ],
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench-documents", description=__doc__)
    parser.add_argument("folder", type=Path, help="the files, and expected.json with their phrases")
    folder = parser.parse_args().folder
    try:
        with TemporaryDirectory(prefix="sheaf-") as scratch:
            _print_all(folder, Path(scratch))
    except (BenchmarkError, SheafError, OSError) as error:
        sys.exit(f"bench-documents: {error}")


if __name__ == "__main__":
    main()
