"""What a part of the run showed."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Outcome:
    measured: str
    # Each promise, and whether it held.
    promises: dict[str, bool]

    @property
    def broken(self) -> list[str]:
        return [promise for promise, held in self.promises.items() if not held]

    @property
    def verdict(self) -> str:
        return f"**no**, not that {'; '.join(self.broken)}" if self.broken else "yes"
