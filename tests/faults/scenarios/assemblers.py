"""Takes one of two assemblers away: by force in the middle of a walk, or gently under load."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import suppress

from sheaf import SheafError
from tests.support.load.mix import Mix
from tests.support.load.outcome import Outcome
from tests.support.load.traffic import back_to_back, spelled
from tests.support.measures import paths_of
from tests.support.processes import eventually
from tests.support.stage import Stage

_CALLERS = 4


def kill_mid_stream(stage: Stage) -> Outcome:
    indexer, *assemblers = stage.apart(2)
    client = stage.client(indexer, assemblers[0])
    client.write(stage.files)
    topic = max(stage.topics[:20], key=lambda topic: len(client.ranking(topic)))
    expected = [path for path, _ in client.ranking(topic)]
    batches, request, broken = [], {"topic": topic, "max_docs": 1}, 0
    for number in range(stage.scale.assembler_kills):
        victim = assemblers[number % 2]
        try:
            for batch in stage.client(indexer, victim).walk(**request):
                batches.append(batch)
                victim.kill()
        except SheafError:
            broken += 1
        request = {"continuation_token": batches[-1].batch.continuation_token}
        if number + 1 < stage.scale.assembler_kills:
            victim.start()
    with suppress(SheafError):  # the count of missing documents tells of it
        batches += stage.client(indexer, assemblers[stage.scale.assembler_kills % 2]).walk(**request)
    seen = Counter(paths_of(batches))
    missing, repeated = len(set(expected) - set(seen)), seen.total() - len(seen)
    return Outcome(
        f"{broken} streams broken in one walk of {len(expected)} documents; {missing} missing, {repeated} repeated",
        {
            "each kill breaks a stream": broken == stage.scale.assembler_kills,
            "each document comes once, in order": paths_of(batches) == expected,
        },
    )


def restart_in_turn(stage: Stage) -> Outcome:
    indexer, *assemblers = stage.apart(2)
    # Writes go straight to the indexer, and would make the walks' tokens stale.
    mix = Mix(stage, stage.client(indexer, *assemblers, retries=True), writes_documents=False)
    statuses = []
    with back_to_back(mix, _CALLERS) as traffic:
        for assembler in assemblers * stage.scale.rolling_rounds:
            time.sleep(stage.scale.seconds / 3)
            statuses.append(assembler.stop())
            assembler.log.unlink()
            assembler.start()
            # As a rollout does, it goes on only when the new server is taking calls.
            eventually(lambda: any(line["message"] == "call" for line in assembler.log_lines()))  # noqa: B023
    return Outcome(
        f"{len(statuses)} restarts during {len(traffic.samples):,} calls; failed: {spelled(traffic.failures)}",
        {"no call fails": not traffic.failures, "each server ends cleanly": not any(statuses)},
    )
