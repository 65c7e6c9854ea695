"""Tables go to standard output, and progress to standard error."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Collection, Iterable, Sequence

ABSENT = "–"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for cells in lines:
        print("| " + " | ".join(map(str.ljust, cells, widths)) + " |")
    print(flush=True)


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def some_of(known: Collection[str]) -> Callable[[str], list[str]]:
    """An argparse type for names with commas between."""

    def names(text: str) -> list[str]:
        chosen = text.split(",")
        if unknown := [name for name in chosen if name not in known]:
            raise argparse.ArgumentTypeError(f"there is no {unknown[0]!r}; choose from {', '.join(known)}")
        return chosen

    return names


def against(recall: float, target: float | None) -> str:
    verdict = "" if target is None else f" ({'meets' if recall >= target else 'misses'} {target})"
    return f"{recall:.3f}{verdict}"


def no_less_than(recall: float) -> float:
    """The target of a set that has none of its own with a model, from what words find."""
    return round(recall - 0.01, 3)
