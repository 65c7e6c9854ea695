"""The one retry loop. A caller says which errors to retry, how long to pause and when to give up."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from sheaf.cancellation import blocked, raise_if_cancelled

Result = TypeVar("Result")

_JITTER = 0.2
# tenacity's own jitter draws on the global generator, which a program that embeds Sheaf may have seeded.
_random = random.SystemRandom()


@dataclass(frozen=True, slots=True)
class RetryPolicy:
    is_retryable: Callable[[BaseException], bool]
    # In seconds, one before each retry. With none, nothing is retried.
    pauses: Sequence[float]
    # If set, the pauses start over until this long after the first failure.
    seconds: float = 0
    on_retry: Callable[[], object] = lambda: None

    def run(self, attempt: Callable[[], Result]) -> Result:
        """Returns the first result of `attempt`, or raises its last error. A cancelled task stops retrying."""
        try:
            return attempt()
        except Exception as error:
            if not (self.pauses and self.is_retryable(error)):
                raise
            first_failure = [error]
        return self._retry(attempt, first_failure)

    def _retry(self, attempt: Callable[[], Result], first_failure: list[Exception]) -> Result:
        # Imported only after a failure, so that no command starts slower for it.
        import tenacity

        def next_attempt() -> Result:
            if first_failure:
                raise first_failure.pop()  # tenacity has to see it, to pause before the first retry
            return attempt()

        return tenacity.Retrying(
            retry=tenacity.retry_if_exception(self.is_retryable),
            wait=lambda state: self._pause_after(state.attempt_number),
            stop=tenacity.stop_after_delay(self.seconds)
            if self.seconds
            else tenacity.stop_after_attempt(1 + len(self.pauses)),
            sleep=self._sleep,
            reraise=True,
        )(next_attempt)

    def _pause_after(self, attempts: int) -> float:
        return self.pauses[(attempts - 1) % len(self.pauses)] * _random.uniform(1 - _JITTER, 1 + _JITTER)

    def _sleep(self, seconds: float) -> None:
        raise_if_cancelled()
        self.on_retry()
        with blocked():
            time.sleep(seconds)
