"""Lets the indexer shed writes of documents in the share that an assembler sheds its own calls.

Such writes come straight to the indexer. Each costs as much as several reads and empties the batch cache,
so if all were taken under overload, they would leave little for the calls that the assembler does take.
"""

from __future__ import annotations

import time
from contextlib import suppress

HEADER = "x-sheaf-shedding"
_FRESH_SECONDS = 1.0
# The share follows about the last fifty calls.
_WEIGHT = 0.02
# Writers are slowed, never stopped.
_MOST = 0.9


class ShedShare:
    """It is a rough figure, so threads update it without a lock."""

    def __init__(self) -> None:
        self._share = self._credit = self._ends = 0.0

    @property
    def now(self) -> float:
        return self._share if time.monotonic() < self._ends else 0.0

    def count(self, *, shed: bool) -> None:
        self._share = self.now + _WEIGHT * (shed - self.now)
        if shed:
            self._ends = time.monotonic() + _FRESH_SECONDS

    def follow(self, header: str) -> None:
        with suppress(ValueError):
            if (share := float(header)) > 0:
                self._share, self._ends = min(share, _MOST), time.monotonic() + _FRESH_SECONDS

    def spares_next(self) -> bool:
        self._credit += 1 - self.now
        spared = self._credit >= 1
        self._credit -= spared
        return spared
