"""Brings a session's summary tree up to date through the indexer.

A call does a bounded part of that itself. The rest is done in the background, and every part is saved.
"""

from __future__ import annotations

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, NamedTuple

from sheaf import v1
from sheaf.cancellation import checkpoint
from sheaf.contract.arguments import DEFAULT_COLLECTION
from sheaf.contract.events import CATCH_UP_EVENTS, last_summarised
from sheaf.errors import SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.call_context import seconds_left
from sheaf.rpc.channel import Channel
from sheaf.rpc.fairness import long_calls
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER
from sheaf_assembler.sessions.summary import tree

_log = logging.getLogger(__name__)
_EVENTS_A_STEP = 100
_SAVE_SECONDS = 0.25
# What a call may spend on summaries, and on saving them: a share of its time, and no more than a second.
_CALL_SHARE, _CALL_SECONDS = 0.2, 1.0
_BACKGROUND_CALL_SECONDS = 10.0
_MOST_QUEUED = 1000


def is_due(state: internal.SessionState, settings: v1.SessionSettings, covered: int) -> bool:
    """Whether the session is large enough to compress, and has a finished turn that is not `covered`."""
    large = state.tokens.get(DEFAULT_TOKENIZER, 0) >= settings.summary_threshold * settings.max_tokens
    finished = state.newest_turn > covered + 1 or state.last_sequence > covered + tree.TURN_EVENTS
    return settings.enable_summarization and finished and (large or state.turns > settings.max_turns)


class Job(NamedTuple):
    collection: str
    session_id: str
    settings: v1.SessionSettings
    # The last sequence to summarise, so that the job ends however fast the session grows.
    last: int
    # As in `PutSummaryTreeRequest`.
    tree_tokens: int = 0


class Compactor:
    def __init__(self, indexer: Channel) -> None:
        self._indexer = indexer
        self._queued: set[tuple[str, str, int, int]] = set()
        self._lock, self._closed = threading.Lock(), False
        self._background = ThreadPoolExecutor(1, thread_name_prefix="compact")

    def compact(self, job: Job) -> internal.SummaryTree:
        """Summarises everything, the open turn too."""
        run = _Run(self._indexer, job, closing=True)
        for _ in run.saved_steps():
            checkpoint()
        return run.summary_tree

    def catch_up(self, job: Job) -> internal.SummaryTree | None:
        """The summary tree, if little enough was missing to do now. Otherwise the background takes over."""
        if _key(job) in self._queued:
            return None
        allowed = min(_CALL_SHARE * (seconds_left() or math.inf), _CALL_SECONDS)
        run, give_up = _Run(self._indexer, job), time.monotonic() + allowed
        done = job.last - run.covered <= CATCH_UP_EVENTS and all(
            time.monotonic() < give_up for _ in run.steps()
        )
        # A summary tree is derived: one that cannot be stored still serves this call.
        with suppress(SheafError):
            run.save(allowed)
        if not done:
            self._queue(job)
        return run.summary_tree if done else None

    def close(self) -> None:
        self._closed = True
        self._background.shutdown(cancel_futures=True)

    def _queue(self, job: Job) -> None:
        with self._lock:
            if not self._closed and _key(job) not in self._queued and len(self._queued) < _MOST_QUEUED:
                self._queued.add(_key(job))
                self._background.submit(self._finish, job)

    def _finish(self, job: Job) -> None:
        try:
            run = _Run(self._indexer, job, timeout=_BACKGROUND_CALL_SECONDS, pace=long_calls.pacer())
            for _ in run.saved_steps():
                if self._closed:
                    run.save(_BACKGROUND_CALL_SECONDS)
                    return
        except SheafError:
            pass  # the next context window queues it again
        except Exception:
            _log.exception("compacting a session failed")
        finally:
            self._queued.discard(_key(job))


def _key(job: Job) -> tuple[str, str, int, int]:
    return job.collection or DEFAULT_COLLECTION, job.session_id, job.settings.summary_method, job.tree_tokens


class _Run:
    def __init__(
        self,
        indexer: Channel,
        job: Job,
        *,
        closing: bool = False,
        timeout: float | None = None,
        pace: Callable[[], None] = lambda: None,
    ) -> None:
        self._pace = pace
        self._indexer, self._job, self._closing, self._timeout = indexer, job, closing, timeout
        first = self._scan(tree_method=job.settings.summary_method, tree_tokens=job.tree_tokens)
        self.summary_tree, self._waiting, self._session = (
            first.summary_tree,
            list(first.events),
            first.session,
        )
        self._saved = self.covered

    @property
    def covered(self) -> int:
        return last_summarised(self.summary_tree)

    def steps(self) -> Iterator[None]:
        """Yields before each step but the first."""
        waiting = self._waiting
        while waiting:
            after = waiting[-1].sequence
            more = list(self._scan(after=after).events) if after < self._job.last else []
            self.summary_tree = tree.extended(
                self.summary_tree,
                waiting,
                self._job.settings,
                closing=self._closing and not more,
                between_turns=self._pace,
            )
            waiting = more and [event for event in waiting if event.sequence > self.covered] + more
            if waiting:
                yield

    def saved_steps(self) -> Iterator[None]:
        next_save = 0.0
        for _ in self.steps():
            if time.monotonic() >= next_save:
                self.save(self._timeout)
                next_save = time.monotonic() + _SAVE_SECONDS
            yield
        self.save(self._timeout)

    def save(self, timeout: float | None) -> None:
        if (events := self.covered - self._saved) > 0:
            job = self._job
            put = internal.PutSummaryTreeRequest(
                collection=job.collection,
                session_id=job.session_id,
                identity=self._session.identity,
                forgotten=self._session.forgotten,
                tree_tokens=job.tree_tokens,
                method=job.settings.summary_method,
                summary_tree=self.summary_tree,
            )
            self._indexer.call(put, internal.PutSummaryTreeResponse, timeout=timeout)
            self._saved = self.covered
            _log.info(
                "compacted a session",
                extra={"fields": {"events": events, "summaries": len(self.summary_tree.parts)}},
            )

    def _scan(self, **fields: Any) -> internal.ScanLogResponse:
        job = self._job
        scan = internal.ScanLogRequest(
            collection=job.collection,
            session_id=job.session_id,
            before=job.last + 1,
            limit=_EVENTS_A_STEP,
            **fields,
        )
        return self._indexer.call(scan, internal.ScanLogResponse, timeout=self._timeout)
