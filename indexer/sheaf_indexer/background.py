"""Keeps background work out of the way of calls."""

from __future__ import annotations

import os
import sys
import threading
from contextlib import suppress

_LOWEST_PRIORITY = 19


def lower_priority() -> None:
    """For this thread, which should then seldom hold the GIL. Only Linux gives each thread a priority."""
    if sys.platform == "linux":
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), _LOWEST_PRIORITY)
