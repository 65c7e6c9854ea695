"""Gives ten times the input, and compares what it costs."""

from __future__ import annotations

import random
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from statistics import median

from benchmarks.processes import index_command, wall_seconds
from benchmarks.speed.peak_memory import PeakMemory
from sheaf import SheafError, v1
from sheaf_indexer.store.change_log import LEAST_KEPT
from tests.support.conversations import chat
from tests.support.load.outcome import Outcome
from tests.support.processes import eventually
from tests.support.stage import Stage

_ABOUT_TEN = 15
_ROUNDS = 3
_CSV_BYTES, _CSV_MEGABYTES, _CSV_TIMES_PROSE = 7_800_000, 300, 4
_PATIENCE_SECONDS = 120
_names = map(str, count())


def _tenfold(seconds_for: Callable[[int], float], size: int, unit: str, rounds: int = _ROUNDS) -> Outcome:
    """The two sizes take turns, and each one's median counts."""
    times = [(seconds_for(size), seconds_for(10 * size)) for _ in range(rounds)]
    small, large = map(median, zip(*times, strict=True))
    return Outcome(
        f"{large / small:.1f}× ({small:.2f} s for {size:,} {unit}, {large:.2f} s for {10 * size:,})",
        {"it costs about ten times as much": large <= _ABOUT_TEN * small},
    )


def _with(first: Outcome, measured: str, promises: dict[str, bool]) -> Outcome:
    return Outcome(f"{first.measured}; {measured}", first.promises | promises)


def paging(stage: Stage) -> Outcome:
    client = stage.client(stage.serve())

    def seconds_for(matches: int, a_file: int, end: bytes = b"\n") -> float:
        collection, each = next(_names), min(a_file, matches)
        text = (b"An otter swims by the old mill, where the river bends." + end) * each
        client.write({f"{n}.md": text for n in range(matches // each)}, collection)
        started, seen, cursor = time.perf_counter(), 0, ""
        while cursor or not seen:
            page = client.call("SearchText", collection=collection, query="otter", cursor=cursor)
            seen, cursor = seen + len(page.matches), page.page.next_cursor
        assert seen == matches
        return time.perf_counter() - started

    spread = _tenfold(lambda matches: seconds_for(matches, 5), 1000, "matches, five to a file")
    together = _tenfold(lambda matches: seconds_for(matches, matches), 1000, "in one file")
    in_a_line = _tenfold(
        lambda matches: seconds_for(matches, matches, b" Reeds." * 60), 1000, "in one long line"
    )
    return _with(
        spread,
        f"{together.measured}; {in_a_line.measured}",
        {"so it does in one file": not together.broken, "so it does in one line": not in_a_line.broken},
    )


def namesakes(stage: Stage) -> Outcome:
    client = stage.client(stage.serve())

    def seconds_for(files: int) -> float:
        text = "See [[index]], [this](index.md) and [[part-{}/index]]."
        pages = {f"part-{n}/index.md": text.format(n // 2).encode() for n in range(files)}
        started = time.perf_counter()
        client.write(pages, next(_names))
        return time.perf_counter() - started

    return _tenfold(seconds_for, 500, "files")


def numbers(stage: Stage) -> Outcome:
    chance, peaks = random.Random(0), []
    rows = (",".join(f"{chance.uniform(0, 1e4):.4f}" for _ in range(10)) for _ in range(_CSV_BYTES // 90))
    table = "\n".join(rows).encode()
    prose = b"\n".join(stage.files.values()).decode(errors="ignore").encode("ascii", "ignore")

    def seconds_for(name: str, content: bytes) -> float:
        (folder := stage.folder / next(_names)).mkdir()
        (folder / name).write_bytes(content)
        with PeakMemory() as memory:
            seconds = wall_seconds(*index_command(folder, folder.with_suffix(".data")))
        peaks.append((memory.megabytes, seconds))
        return seconds

    tenfold = _tenfold(lambda size: seconds_for("a.csv", table[:size]), _CSV_BYTES // 10, "bytes")
    megabytes, seconds = max(peak for peak, _ in peaks), median(seconds for _, seconds in peaks[1::2])
    times = seconds / median(seconds_for("a.md", prose[:_CSV_BYTES]) for _ in range(_ROUNDS))
    return _with(
        tenfold,
        f"{times:.1f}× as much prose; {megabytes:.0f} MB at most",
        {
            f"it takes at most {_CSV_TIMES_PROSE} times as long as prose": times <= _CSV_TIMES_PROSE,
            f"it stays within {_CSV_MEGABYTES} MB": megabytes <= _CSV_MEGABYTES,
        },
    )


def history(stage: Stage) -> Outcome:
    client = stage.client(stage.serve())

    def seconds_for(writes: int) -> float:
        collection, started = next(_names), time.perf_counter()
        for n in range(writes):
            changes = [{"path": f"{n}.md", "content": b"An otter."}, {"path": f"{n - 1}.md", "delete": True}]
            client.call("WriteDocuments", collection=collection, writes=changes)
        return time.perf_counter() - started

    def most_rows() -> int:
        sql = "SELECT MAX(n) FROM (SELECT COUNT(*) AS n FROM {} GROUP BY collection)"
        with closing(sqlite3.connect(stage.data_dir / "store.sqlite3")) as store:
            return int(max(store.execute(sql.format(t)).fetchone()[0] for t in ("commits", "changes")))

    tenfold = _tenfold(seconds_for, 500, "writes", rounds=1)
    with suppress(AssertionError):
        eventually(lambda: most_rows() <= LEAST_KEPT + 1, _PATIENCE_SECONDS)
    rows = most_rows()
    return _with(tenfold, f"a log keeps {rows:,} rows", {"the logs are pruned": rows <= LEAST_KEPT + 1})


def summaries(stage: Stage) -> Outcome:
    server = stage.serve()
    client, answers, afterwards, late = stage.client(server), [], [], []

    def summarised() -> int:
        return sum(line["events"] for line in server.log_lines() if line["message"] == "compacted a session")

    def prompt(session: str) -> float:
        started = time.perf_counter()
        try:
            client.assembler.call(
                v1.BuildPromptRequest(session_id=session), v1.BuildPromptResponse, timeout=1
            )
        except SheafError as error:
            late.append(error)
        return 1000 * (time.perf_counter() - started)

    def seconds_for(events: int) -> float:
        session, log, before = next(_names), chat(events // 2), summarised()
        # The newest turn is still open.
        finished = events - 2
        for start in range(0, events, 1000):
            client.call("AppendEvents", session_id=session, events=log[start : start + 1000])
        eventually(
            lambda: client.call("BuildPrompt", session_id=session) and summarised() >= before + finished,
            _PATIENCE_SECONDS,
        )
        client.call("UpdateSession", session_id=session, summary_method=v1.SUMMARY_METHOD_SMART)
        started, goal = time.perf_counter(), summarised() + finished
        while summarised() < goal:
            assert time.perf_counter() < started + _PATIENCE_SECONDS, "the summaries never caught up"
            answers.append(prompt(session))
            time.sleep(0.1)
        seconds = time.perf_counter() - started
        afterwards.extend(prompt(session) for _ in range(20))
        return seconds

    tenfold = _tenfold(seconds_for, 3000, "events", rounds=1)
    return _with(
        tenfold,
        f"meanwhile {len(late)} of {len(answers)} prompts missed a deadline of 1 s, "
        f"with p50 {median(answers):.0f} ms ({median(afterwards):.0f} afterwards) and the slowest {max(answers):.0f}",
        {"no answer waits for it": not late},
    )
