"""Finds the most that the services carry, then offers three times that."""

from __future__ import annotations

import time

from sheaf.errors import Reason
from tests.support.load.mix import Mix
from tests.support.load.outcome import Outcome
from tests.support.load.traffic import at_rate, back_to_back, spelled
from tests.support.stage import Stage

_FACTOR = 3
_KEPT_SHARE = 0.7
# From the middle of the run to its end. By then the threads are started and the caches are warm.
_MEMORY_GROWTH = 1.15
# A machine that was busy while the peak was taken must still be overloaded afterwards.
_LEAST_RATE = 300


def overload(stage: Stage) -> Outcome:
    scale = stage.scale
    mix = Mix(stage, stage.client(*stage.apart(1, "--max-calls", scale.max_calls)))

    def carried(callers: int, seconds: float = scale.seconds) -> float:
        with back_to_back(mix, min(callers, scale.max_calls)) as traffic:
            time.sleep(seconds)
        return traffic.throughput

    # The best of several short runs is partly luck, and machines drift, so the peak is taken on both sides.
    best = max((2, 4, 16), key=carried)
    before = carried(best, 2.5 * scale.seconds)
    rate = _FACTOR * before if scale.judges_speed else max(_FACTOR * before, _LEAST_RATE)
    traffic = at_rate(mix, rate, 5 * scale.seconds, stage.megabytes)
    after = carried(best, 2.5 * scale.seconds)
    peak = (before + after) / 2
    memory = [megabytes for _, megabytes in traffic.memory]
    midway, last = memory[len(memory) // 2], memory[-1]
    # A sender that falls behind offers less than it meant to.
    offered = len(traffic.samples) / max(sample.began for sample in traffic.samples)
    promises = {
        "it sheds": traffic.failures[Reason.OVERLOADED] > 0,
        "nothing else fails": traffic.failures.keys() <= {Reason.OVERLOADED, Reason.TOKEN_STALE},
        "it answers meanwhile and afterwards": traffic.throughput > 0 and after > 0,
        "memory stays flat": last <= _MEMORY_GROWTH * midway,
    }
    if scale.judges_speed:
        promises["the load is offered in time"] = offered >= 0.9 * rate
        promises[f"it keeps {_KEPT_SHARE:.0%} of its peak"] = traffic.throughput >= _KEPT_SHARE * peak
    return Outcome(
        f"peak {peak:.0f} calls a second; offered {offered:.0f}, it answered {traffic.throughput:.0f} "
        f"({traffic.throughput / peak:.0%}) at p99 {traffic.milliseconds(99):.0f} ms; refused: "
        f"{spelled(traffic.failures)}; {midway:.0f} MB midway, {last:.0f} at the end",
        promises,
    )
