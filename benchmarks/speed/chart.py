"""Draws how far each ratio is from its target."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from benchmarks.speed.results import Result

_MET, _MISSED = "#2a7ab0", "#d1603d"


def draw(results: Sequence[Result], file: Path) -> None:
    bars = [(result, margin) for result in results if (margin := result.margin)]
    margins = [margin for _, margin in bars]
    figure = Figure(figsize=(12, 1.2 + 0.36 * len(bars)), layout="constrained")
    axes = figure.subplots()
    for row, (result, margin) in enumerate(bars):
        axes.barh(row, margin - 1, left=1, color=_MET if margin >= 1 else _MISSED)
        label = f"{result.ratio_text} (target {result.target_text})"
        axes.annotate(label, (max(margin, 1), row), xytext=(5, 0), textcoords="offset points", va="center")
    axes.set_yticks(
        range(len(bars)), [f"{result.what} / {result.beside}".replace("`", "") for result, _ in bars]
    )
    axes.invert_yaxis()
    axes.set_xscale("log", base=2)
    # The labels need room on the right.
    axes.set_xlim(min([1, *margins]) / 1.5, max([1, *margins]) * 12)
    axes.xaxis.set_major_formatter("{x:g}×")
    axes.axvline(1, color="black", linewidth=1)
    axes.set_xlabel("Margin over the target: right of the line is met")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(file, dpi=110, format="png")
