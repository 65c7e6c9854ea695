"""Backpressure from an assembler to the indexer: WriteDocuments is shed at the rate that the assembler sheds.

Those writes go straight to the indexer. Each costs as much as several reads and invalidates the batch cache,
so if all were accepted under overload, little would be left for the calls that the assembler admits.

The figures here are rough, so threads update them without a lock.
"""

from __future__ import annotations

import time
from contextlib import suppress

# Carries an assembler's `ShedRate` on its calls to the indexer.
HEADER = "x-sheaf-shedding"
# A rate falls to zero this long after the last shed call, or the last report of one.
_EXPIRY_SECONDS = 1.0
# The average covers about the last fifty calls.
_SMOOTHING = 0.02
# Writers are slowed, never stopped.
_MAX_THROTTLE_RATE = 0.9


class ShedRate:
    """The fraction of its recent calls that this server has shed, as an exponential moving average."""

    def __init__(self) -> None:
        self._rate = self._expiry = 0.0

    @property
    def value(self) -> float:
        return self._rate if time.monotonic() < self._expiry else 0.0

    def record(self, *, shed: bool) -> None:
        self._rate = self.value + _SMOOTHING * (shed - self.value)
        if shed:
            self._expiry = time.monotonic() + _EXPIRY_SECONDS


class WriteThrottle:
    """Sheds the fraction of writes that an assembler last reported, evenly spaced."""

    def __init__(self) -> None:
        self._rate = self._expiry = self._credit = 0.0

    def follow(self, header: str) -> None:
        with suppress(ValueError):
            if (rate := float(header)) > 0:
                self._rate, self._expiry = min(rate, _MAX_THROTTLE_RATE), time.monotonic() + _EXPIRY_SECONDS

    def allows_next(self) -> bool:
        self._credit += 1 - (self._rate if time.monotonic() < self._expiry else 0)
        allowed = self._credit >= 1
        self._credit -= allowed
        return allowed
