"""Kills, freezes and flushes Redis under load."""

from __future__ import annotations

import signal
import time
from collections import Counter
from collections.abc import Callable
from itertools import count

from sheaf.errors import Reason
from tests.support.load.mix import Mix
from tests.support.load.outcome import Outcome
from tests.support.load.traffic import Traffic, back_to_back, spelled
from tests.support.processes import eventually
from tests.support.service import Service
from tests.support.stage import Stage

_CALLERS = 2
# Half of what one wait for Redis would cost.
_ADDED_MILLISECONDS = 100


def _does_without_redis(service: Service) -> bool:
    news = [line["message"] for line in service.log_lines() if line["message"].startswith("Redis")]
    return bool(news) and "does not answer" in news[-1]


def interrupt(stage: Stage) -> Outcome:
    redis = stage.redis()
    service = stage.serve("", "--redis-url", redis.url)
    client = stage.client(service)
    mix, caps = Mix(stage, client), count(6000)
    failures: Counter[str] = Counter()

    def under_load(fault: Callable[[], object], noticed: Callable[[], bool] = lambda: True) -> Traffic:
        """Returns the calls that began once the fault was noticed."""
        with back_to_back(mix, _CALLERS) as during:
            fault()
            eventually(noticed)
        with back_to_back(mix, _CALLERS) as after:
            time.sleep(stage.scale.seconds)
        failures.update(during.failures + after.failures)
        return after

    def caches() -> bool:
        request = {"topic": stage.topics[0], "max_output_chars": next(caps)}
        return not client.batch(**request).cache.hit and client.batch(**request).cache.hit

    def seconds_to_return(mend: Callable[[], object]) -> float:
        mend()
        started = time.monotonic()
        eventually(caches)
        return time.monotonic() - started

    def is_out() -> bool:
        return _does_without_redis(service)

    healthy = under_load(lambda: None)
    under_load(redis.client.flushall)
    returns = [seconds_to_return(lambda: None)]
    frozen = under_load(lambda: redis.process.send_signal(signal.SIGSTOP), is_out)
    returns.append(seconds_to_return(lambda: redis.process.send_signal(signal.SIGCONT)))
    killed = under_load(redis.kill, is_out)
    returns.append(seconds_to_return(redis.start))
    usual, when_frozen, when_killed = (traffic.milliseconds(95) for traffic in (healthy, frozen, killed))
    promises = {
        "no call fails but for a stale token": failures.keys() <= {Reason.TOKEN_STALE},
        "the cache returns": redis.client.dbsize() > 0,
    }
    if stage.scale.judges_speed:
        promises["it adds no wait"] = max(when_frozen, when_killed) < usual + _ADDED_MILLISECONDS
    return Outcome(
        f"failed: {spelled(failures)}; p95 {usual:.0f} ms with Redis, {when_frozen:.0f} frozen, "
        f"{when_killed:.0f} killed; caching again within {max(returns):.1f} s",
        promises,
    )
