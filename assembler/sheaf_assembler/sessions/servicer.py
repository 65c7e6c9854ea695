"""`SessionService`: gathers a session's material, and reports on the view that is composed of it."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from sheaf import v1
from sheaf.arguments import checked_query, collection_name
from sheaf.errors import SheafError
from sheaf.events import effective_settings
from sheaf.internal import v1 as internal
from sheaf.rpc.link import Link
from sheaf.telemetry import metrics
from sheaf_assembler import counting
from sheaf_assembler.sessions import checks, compacting, digest
from sheaf_assembler.sessions.log import Log
from sheaf_assembler.sessions.meter import Meter
from sheaf_assembler.sessions.pressure import pressure_of
from sheaf_assembler.sessions.templates import TEMPLATES
from sheaf_assembler.sessions.view import SECTIONS, View, compose
from sheaf_assembler.signing import Signer

ViewRequest = v1.BuildPromptRequest | v1.DescribeContextRequest
_MESSAGES_FOR_TOPICS = 10


@dataclass(frozen=True, slots=True)
class _Material:
    request: ViewRequest
    gathered: internal.GatherSessionResponse
    settings: v1.SessionSettings
    meter: Meter

    def compose(self) -> View:
        return compose(self.gathered, self.settings, self.request.query.strip(), self.meter)

    def prompt(self, view: View) -> str:
        return self.meter.template.prompt([message for _, message in view.messages])

    @property
    def source_tokens(self) -> int:
        return self.gathered.session.tokens.get(counting.checked_tokenizer(self.request.tokenizer), 0)

    def pressure(self, view: View) -> v1.Pressure:
        load = self.source_tokens / self.settings.max_tokens
        names = (collection_name(self.request.collection), self.request.session_id)
        return pressure_of(view, self.gathered, self.settings, load, *names)

    def stats(self, view_tokens: int) -> v1.SessionStats:
        state, stored = self.gathered.session, self.gathered.digest
        fresh = [
            logged.event for logged in self.gathered.events if logged.event.sequence > digest.covered(stored)
        ]
        parts = [
            *stored.parts,
            *(digest.part_of(event, self.settings) for event in fresh[-_MESSAGES_FOR_TOPICS:]),
        ]
        return v1.SessionStats(
            total_turns=state.turns,
            total_summaries=len(stored.parts),
            source_tokens=self.source_tokens,
            view_tokens=view_tokens,
            compression_ratio=round(min(view_tokens / max(self.source_tokens, 1), 1.0), 4),
            stored_bytes=state.stored_bytes,
            key_topics=digest.key_topics(parts),
            total_events=state.last_sequence,
        )

    def compaction(self) -> compacting.Job:
        request, state = self.request, self.gathered.session
        # What is stored is sized by the session's own setting, so that one small request cannot starve the next.
        settings = effective_settings(
            state.settings, v1.SessionSettings(summary_method=self.settings.summary_method)
        )
        return compacting.Job(request.collection, request.session_id, settings, state.last_sequence)

    def stats_alone(self) -> v1.SessionStats:
        """A session whose budget is too small for any view still has stats."""
        with suppress(SheafError):
            return self.stats(self.meter.count(self.prompt(self.compose())))
        return self.stats(0)


class SessionServicer:
    def __init__(self, indexer: Link, signer: Signer, compactor: compacting.Compactor) -> None:
        self._indexer, self._compactor = indexer, compactor
        log = Log(indexer, signer, compactor)
        self.AppendEvents, self.ListEvents = log.append, log.page
        self.ReadEvent, self.ListSessions = log.read, log.sessions

    def BuildPrompt(self, request: v1.BuildPromptRequest) -> v1.BuildPromptResponse:
        material = self._gather(request)
        view = material.compose()
        prompt = material.prompt(view)
        tokens = material.meter.count(prompt)
        metrics.BUDGET_USED.record(tokens / material.settings.max_tokens, "BuildPrompt")
        return v1.BuildPromptResponse(
            revision=material.gathered.revision,
            prompt=prompt,
            messages=[message for _, message in view.messages],
            token_count=tokens,
            candidates=view.candidates,
            pressure=material.pressure(view),
            stats=material.stats(tokens),
        )

    def DescribeContext(self, request: v1.DescribeContextRequest) -> v1.DescribeContextResponse:
        material = self._gather(request)
        view, meter = material.compose(), material.meter
        tokens = meter.count(material.prompt(view))
        by_section: Counter[str] = Counter()
        for section, message in view.messages:
            by_section[section] += meter.count(meter.template.block(message))
        for largest, _ in by_section.most_common(1):
            by_section[largest] += tokens - by_section.total()  # the template's opening and cue
        return v1.DescribeContextResponse(
            revision=material.gathered.revision,
            pressure=material.pressure(view),
            stats=material.stats(tokens),
            max_tokens=meter.max_tokens,
            sections=[
                v1.Section(name=name, tokens=by_section[name]) for name in SECTIONS if by_section[name]
            ],
            summaries=digest.summaries(material.gathered.digest),
        )

    def CompactSession(self, request: v1.CompactSessionRequest) -> v1.CompactSessionResponse:
        view = v1.BuildPromptRequest(
            collection=request.collection,
            session_id=request.session_id,
            summary_method=request.summary_method,
        )
        material = self._gather(view, compact=False)
        before = material.stats_alone()
        material.gathered.digest.CopyFrom(self._compactor.compact(material.compaction()))
        return v1.CompactSessionResponse(
            revision=material.gathered.revision, before=before, after=material.stats_alone()
        )

    def GetSession(self, request: v1.GetSessionRequest) -> v1.GetSessionResponse:
        material = self._gather(
            v1.BuildPromptRequest(collection=request.collection, session_id=request.session_id)
        )
        return v1.GetSessionResponse(
            revision=material.gathered.revision,
            session_id=request.session_id,
            settings=material.settings,
            stats=material.stats_alone(),
        )

    def UpdateSession(self, request: v1.UpdateSessionRequest) -> v1.UpdateSessionResponse:
        ask = internal.ConfigureRequest(
            collection=request.collection,
            session_id=checks.session_id(request.session_id),
            settings=checks.settings(request),
        )
        session = self._indexer.call(ask, internal.ConfigureResponse).session
        return v1.UpdateSessionResponse(settings=effective_settings(session.settings))

    def DeleteSession(self, request: v1.DeleteSessionRequest) -> v1.DeleteSessionResponse:
        ask = internal.ForgetRequest(
            collection=request.collection, session_id=checks.session_id(request.session_id)
        )
        self._indexer.call(ask, internal.ForgetResponse)
        return v1.DeleteSessionResponse()

    def _gather(self, request: ViewRequest, *, compact: bool = True) -> _Material:
        count = counting.counter(counting.checked_tokenizer(request.tokenizer))
        ask = internal.GatherSessionRequest(
            collection=request.collection,
            session_id=checks.session_id(request.session_id),
            overrides=checks.settings(request),
            query=checked_query(request.query, "query", required=False).strip(),
            sources=sorted(set(request.sources) - {v1.SOURCE_UNSPECIFIED}),
        )
        gathered = self._indexer.call(ask, internal.GatherSessionResponse)
        settings = effective_settings(gathered.session.settings, ask.overrides)
        material = _Material(
            request, gathered, settings, Meter(TEMPLATES[request.template], count, settings.max_tokens)
        )
        covered = 0 if gathered.digest_stands_in else digest.covered(gathered.digest)
        due = compact and compacting.is_due(gathered.session, settings, covered)
        if due and (current := self._compactor.catch_up(material.compaction())) is not None:
            gathered.digest.CopyFrom(current)
        return material
