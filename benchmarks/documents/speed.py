"""How long conversion takes beside markitdown, and how that and memory grow with a PDF's pages."""

from __future__ import annotations

import json
import random
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from statistics import median
from typing import Any

import psutil
from reportlab.pdfgen.canvas import Canvas

from benchmarks.processes import BenchmarkError, first_line, index_command, running
from benchmarks.speed.timing import milliseconds_each
from sheaf_indexer.convert.detection import format_of
from sheaf_indexer.ingest.convert_pool import ConvertPool

_ROUNDS = 3


def conversion_seconds(paths: list[Path], markitdown: Any) -> tuple[float, float]:
    """Sheaf's and markitdown's, a file at a time and with their libraries loaded, on the files that Sheaf converts."""
    named = [
        (path, name) for path in paths if (name := format_of(path.name, path.read_bytes(), convert=True))
    ]

    def by_markitdown() -> None:
        for path, _ in named:
            with suppress(Exception):
                markitdown.convert(path)

    with closing(ConvertPool(1)) as pool:
        own = _median_seconds(lambda: [pool.convert(name, path.read_bytes()) for path, name in named])
    return own, _median_seconds(by_markitdown)


def _median_seconds(work: Callable[[], object]) -> float:
    work()
    return median(milliseconds_each(lambda _: work(), range(_ROUNDS))) / 1000


def indexing_cost(scratch: Path, pages: int) -> tuple[float, float]:
    """The seconds that `sheaf index` takes for one PDF, and the peak megabytes of all its processes."""
    (folder := scratch / f"pages-{pages}").mkdir()
    _write_pdf(folder / "report.pdf", pages)
    started = time.perf_counter()
    with running(*index_command(folder, scratch / f"data-{pages}")) as process:
        peak, watched = 0, psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [watched, *watched.children()]))
            time.sleep(0.02)
        if json.loads(first_line(process))["created"] != 1:
            raise BenchmarkError(f"the PDF of {pages} pages was not indexed")
    return time.perf_counter() - started, peak / 1e6


def _write_pdf(path: Path, pages: int) -> None:
    """Each page has a running header, a heading, 45 lines of made-up words and its number."""
    chance, canvas = random.Random(0), Canvas(str(path))
    words = ["".join(chance.choices("etaoinshrdlu", k=chance.randint(2, 9))) for _ in range(20_000)]
    for page in range(1, pages + 1):
        canvas.setFont("Helvetica-Bold", 14)
        canvas.drawString(72, 740, " ".join(chance.choices(words, k=3)))
        canvas.setFont("Helvetica", 10)
        canvas.drawString(72, 810, "Annual report")
        canvas.drawString(290, 30, str(page))
        for line in range(45):
            canvas.drawString(
                72, 710 - 13 * line, " ".join(chance.choices(words, k=14)) + "." * (line % 3 == 2)
            )
        canvas.showPage()
    canvas.save()
