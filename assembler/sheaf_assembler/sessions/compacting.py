"""Brings a session's digest up to date through the indexer."""

from __future__ import annotations

import logging

from sheaf import v1
from sheaf.errors import SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.calls import stop_if_abandoned
from sheaf.rpc.link import Link
from sheaf_assembler.counting import DEFAULT_TOKENIZER
from sheaf_assembler.sessions import digest

_log = logging.getLogger(__name__)
_EVENTS_AT_ONCE = 1000


def is_due(state: internal.SessionState, settings: v1.SessionSettings, covered: int) -> bool:
    """Whether the session is large enough to compress, and has a finished turn that is not `covered`."""
    large = state.tokens.get(DEFAULT_TOKENIZER, 0) >= settings.summary_threshold * settings.max_tokens
    finished = state.newest_turn > covered + 1 or state.last_sequence > covered + digest.TURN_EVENTS
    return settings.enable_summarization and finished and (large or state.turns > settings.max_turns)


def compact(
    indexer: Link,
    collection: str,
    session_id: str,
    settings: v1.SessionSettings,
    last: int,
    *,
    forced: bool = False,
) -> internal.Digest:
    """Summarises up to the sequence `last`, so it ends however fast the session grows."""
    method = settings.summary_method
    scan = internal.ScanLogRequest(
        collection=collection,
        session_id=session_id,
        before=last + 1,
        limit=_EVENTS_AT_ONCE,
        digest_method=method,
    )
    found = indexer.call(scan, internal.ScanLogResponse)
    current, start, waiting = found.digest, digest.covered(found.digest), list(found.events)
    scan.ClearField("digest_method")
    while waiting:
        stop_if_abandoned()
        scan.after = waiting[-1].sequence
        more = indexer.call(scan, internal.ScanLogResponse).events if scan.after < last else []
        current = digest.extended(current, waiting, settings, closing=forced and not more)
        waiting = [e for e in waiting if e.sequence > digest.covered(current)] + list(more) if more else []
    if (events := digest.covered(current) - start) > 0:
        put = internal.PutDigestRequest(
            collection=collection,
            session_id=session_id,
            identity=found.session.identity,
            method=method,
            digest=current,
        )
        try:
            indexer.call(put, internal.PutDigestResponse)
        except SheafError:
            # A digest is derived: one that cannot be stored still serves this call.
            if forced:
                raise
        _log.info(
            "compacted a session", extra={"fields": {"events": events, "summaries": len(current.parts)}}
        )
    return current
