"""Draws a run second by second."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

from matplotlib.figure import Figure

from tests.support.load.traffic import Traffic


def draw(traffic: Traffic, title: str, file: Path) -> None:
    by_second: defaultdict[int, Traffic] = defaultdict(Traffic)
    for sample in sorted(traffic.samples, key=lambda sample: sample.due):
        by_second[int(sample.due)].samples.append(sample)
    seconds, parts = list(by_second), by_second.values()
    figure = Figure(figsize=(10, 7), layout="constrained")
    calls, latency, memory = figure.subplots(3, sharex=True)
    calls.plot(seconds, [len(part.samples) - part.failures.total() for part in parts], label="answered")
    calls.plot(seconds, [part.failures.total() for part in parts], label="failed")
    calls.set(title=title, ylabel="Calls a second")
    for rank in (50, 95, 99):
        latency.plot(seconds, [part.milliseconds(rank) for part in parts], label=f"p{rank}")
    latency.set(ylabel="Latency, ms")
    memory.plot(*zip(*traffic.memory, strict=True), label="indexer and assembler")
    memory.set(ylabel="Resident memory, MB", xlabel="Seconds")
    for axes in (calls, latency, memory):
        axes.set_ylim(0, 1.15 * axes.get_ylim()[1])
        axes.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110, format="png")
