"""Streams a walk. A batch depends only on the request, a position, the documents' revision and any models."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from itertools import count

from sheaf import v1
from sheaf.cache.protocol import Cache
from sheaf.cancellation import raise_if_cancelled
from sheaf.contract.arguments import newest_history, size
from sheaf.contract.messages import without
from sheaf.internal import v1 as internal
from sheaf.ranking.model import MODEL
from sheaf.rpc.channel import Channel
from sheaf.telemetry import metrics
from sheaf_assembler.collect.explanation import explained
from sheaf_assembler.collect.packer import pack
from sheaf_assembler.collect.request import CHANGEABLE, Plan
from sheaf_assembler.memory.note_client import remember
from sheaf_assembler.paging.signer import Signer, resumed

# Raise the number when the same request and weights pack differently.
_KEY_PREFIX = f"batch7:{MODEL.version}:"
_BATCH_SECONDS = 600


class BatchStreamer:
    def __init__(self, indexer: Channel, cache: Cache, signer: Signer) -> None:
        self._indexer, self._cache, self._signer = indexer, cache, signer

    def walk(self, request: v1.CollectContextRequest) -> Iterator[v1.CollectContextResponse]:
        max_batches = size("max_batches", request.max_batches, 0, 2**31)
        plan, state = self._start(request)
        for number in count(1):
            packed, hit = self._batch(plan, state.position)
            metrics.CACHE_LOOKUPS.record(1, "hit" if hit else "down" if self._cache.is_down else "miss")
            metrics.BUDGET_USED.record(packed.budget_used, "CollectContext")
            response = packed.response
            if not plan.settings.quiet:
                response.cache.hit = hit
            response.memory_write.status = v1.WRITE_STATUS_NOT_REQUESTED
            if plan.writes_note:
                raise_if_cancelled()
                state.walk, written = remember(self._indexer, plan.settings, state.walk, packed)
                response.memory_write.CopyFrom(written)
            state.position.CopyFrom(packed.next)
            has_more = response.batch.has_more
            if has_more:
                response.batch.continuation_token = self._signer.seal(
                    plan.given, state, inline=plan.token.is_inline, decimal=plan.token.is_decimal
                )
            yield response
            if not has_more or number == max_batches:
                return

    def explain(self, request: internal.ExplainRequest) -> internal.ExplainResponse:
        request.request.collection = request.collection
        plan, state = self._start(request.request)
        return explained(
            plan, self._indexer.call(plan.gather_request(state.position), internal.GatherResponse)
        )

    def _start(self, request: v1.CollectContextRequest) -> tuple[Plan, internal.WalkState]:
        given = without(request, "continuation_token", "max_batches")
        given.history[:] = newest_history(request.history)
        if not request.continuation_token:
            return Plan.of(given), internal.WalkState()
        remembered, state = self._signer.open(request.continuation_token, type(request), internal.WalkState)
        if given.compression_mode not in (0, remembered.compression_mode):
            # Asking for another mode means asking for its cap.
            remembered = without(remembered, "max_output_chars", "max_tokens")
        # A caller that writes batches out itself may turn to a prompt when JSON no longer fits.
        changeable = (*CHANGEABLE, "format") if given.reserved_chars else CHANGEABLE
        return Plan.of(resumed(given, remembered, Plan.of(remembered).settings, changeable)), state

    def _batch(self, plan: Plan, position: internal.Position) -> tuple[internal.PackedBatch, bool]:
        """The cached batch carries its revision, so one call to the indexer confirms it or replaces it."""
        settings = plan.settings
        identity = (
            settings.SerializeToString(deterministic=True),
            position.SerializeToString(),
            plan.token,
        )
        key = _KEY_PREFIX + hashlib.sha256(repr(identity).encode()).hexdigest()
        cached = internal.PackedBatch.FromString(self._cache.get(key) or b"")
        request = plan.gather_request(position)
        request.known_revision, request.known_models_version = cached.response.revision, cached.models_version
        gathered = self._indexer.call(request, internal.GatherResponse)
        if not gathered.HasField("position"):
            return cached, True
        packed = pack(plan, gathered).batch
        if not gathered.degraded:
            packed.models_version = gathered.models_version
            self._cache.put(key, packed.SerializeToString(), _BATCH_SECONDS)
        return packed, False
