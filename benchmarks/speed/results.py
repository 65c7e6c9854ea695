"""One line of the table: a figure, what it stands beside, and the target for their ratio."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple

from benchmarks.reporting import ABSENT

HEADER = ("What", "Measured", "Beside", "Ratio", "Target", "Met")


class Target(NamedTuple):
    # "as fast" is for times, and turns the ratio over so that more is better.
    kind: Literal["at most", "at least", "as fast"]
    ratio: float | None = None
    # Replaces the usual wording.
    text: str = ""


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


@dataclass(frozen=True)
class Result:
    what: str
    measured: float
    beside: str
    reference: float
    unit: str
    target: Target

    @property
    def ratio(self) -> float:
        return (
            self.reference / self.measured
            if self.target.kind == "as fast"
            else self.measured / self.reference
        )

    @property
    def margin(self) -> float | None:
        """1 or more if the target is met."""
        if self.target.ratio is None:
            return None
        return (
            self.target.ratio / self.ratio
            if self.target.kind == "at most"
            else self.ratio / self.target.ratio
        )

    @property
    def ratio_text(self) -> str:
        return f"{_figure(self.ratio)}×" + (" as fast" if self.target.kind == "as fast" else "")

    @property
    def target_text(self) -> str:
        kind, ratio, text = self.target
        if ratio is None:
            return ABSENT
        return text or f"{'≤' if kind == 'at most' else '≥'} {ratio:g}×"

    def cells(self) -> list[str]:
        met = ABSENT if self.margin is None else "yes" if self.margin >= 1 else "no"
        beside = f"{self.beside}: {_figure(self.reference)} {self.unit}"
        return [
            self.what,
            f"{_figure(self.measured)} {self.unit}",
            beside,
            self.ratio_text,
            self.target_text,
            met,
        ]
