"""Fetches what a session's context window needs, has it composed, and reports on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from sheaf import v1
from sheaf.contract import event_checks
from sheaf.contract.arguments import checked_query, collection_name
from sheaf.contract.events import effective_settings, last_summarised, tree_tokens
from sheaf.errors import SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel
from sheaf.telemetry import metrics
from sheaf_assembler.budget import tokenizers
from sheaf_assembler.sessions.render.chat_templates import TEMPLATES
from sheaf_assembler.sessions.render.token_cost import TokenMeter
from sheaf_assembler.sessions.summary import compaction, tree
from sheaf_assembler.sessions.summary.before import PointsBefore
from sheaf_assembler.sessions.window.composer import compose
from sheaf_assembler.sessions.window.context_window import SECTIONS, ContextWindow
from sheaf_assembler.sessions.window.material import Material
from sheaf_assembler.sessions.window.pressure import pressure_of
from sheaf_assembler.sessions.window.stable import compose_stable

ViewRequest = v1.BuildPromptRequest | v1.DescribeContextRequest
_MESSAGES_FOR_TOPICS = 10


@dataclass(frozen=True, slots=True)
class _Inputs:
    request: ViewRequest
    gathered: internal.GatherSessionResponse
    settings: v1.SessionSettings
    meter: TokenMeter
    points_before: Callable[[v1.Event], list[internal.Point]]

    def compose(self) -> ContextWindow:
        material = partial(Material, self.gathered, self.settings, self.request.query.strip(), self.meter)
        is_stable = self.settings.layout == v1.LAYOUT_STABLE
        return (is_stable and compose_stable(material(), self.points_before)) or compose(material())

    def prompt(self, window: ContextWindow) -> str:
        return self.meter.template.prompt([message for _, message in window.messages])

    @property
    def source_tokens(self) -> int:
        return self.gathered.session.tokens.get(tokenizers.checked_tokenizer(self.request.tokenizer), 0)

    def pressure(self, window: ContextWindow) -> v1.Pressure:
        load = self.source_tokens / self.settings.max_tokens
        names = (collection_name(self.request.collection), self.request.session_id)
        return pressure_of(window, self.gathered, self.settings, load, *names)

    def stats(self, view_tokens: int) -> v1.SessionStats:
        state, stored = self.gathered.session, self.gathered.summary_tree
        covered = last_summarised(stored)
        fresh = [
            logged.event
            for logged in self.gathered.events[-_MESSAGES_FOR_TOPICS:]
            if logged.event.sequence > covered
        ]
        parts = [
            *stored.parts,
            *(tree.node_of(event, self.settings.summary_method) for event in fresh),
        ]
        return v1.SessionStats(
            total_turns=state.turns,
            total_summaries=len(stored.parts),
            source_tokens=self.source_tokens,
            view_tokens=view_tokens,
            compression_ratio=round(min(view_tokens / max(self.source_tokens, 1), 1.0), 4),
            stored_bytes=state.stored_bytes,
            key_topics=tree.key_topics(parts),
            total_events=state.last_sequence,
        )

    def compaction(self) -> compaction.Job:
        request, state = self.request, self.gathered.session
        # No tree is smaller than the session's own setting, so that one small request cannot starve the next.
        size = tree_tokens(state.settings, self.settings)
        settings = effective_settings(
            state.settings,
            v1.SessionSettings(summary_method=self.settings.summary_method, max_summary_tokens=size),
        )
        return compaction.Job(request.collection, request.session_id, settings, state.last_sequence, size)

    def stats_alone(self) -> v1.SessionStats:
        """A session whose budget is too small for any context window still has stats."""
        with suppress(SheafError):
            return self.stats(self.meter.count(self.prompt(self.compose())))
        return self.stats(0)


class Prompts:
    def __init__(self, indexer: Channel, compactor: compaction.Compactor) -> None:
        self._indexer, self._compactor, self._points = indexer, compactor, PointsBefore(indexer)

    def build(self, request: v1.BuildPromptRequest) -> v1.BuildPromptResponse:
        inputs = self._gather(request)
        window = inputs.compose()
        prompt = inputs.prompt(window)
        tokens = inputs.meter.count(prompt)
        metrics.BUDGET_USED.record(tokens / inputs.settings.max_tokens, "BuildPrompt")
        return v1.BuildPromptResponse(
            revision=inputs.gathered.revision,
            prompt=prompt,
            messages=[message for _, message in window.messages],
            token_count=tokens,
            candidates=window.candidates,
            pressure=inputs.pressure(window),
            stats=inputs.stats(tokens),
            retrieval=inputs.gathered.retrieval,
            stable_messages=window.stable_messages,
            layout=inputs.settings.layout,
        )

    def describe(self, request: v1.DescribeContextRequest) -> v1.DescribeContextResponse:
        inputs = self._gather(request)
        window, meter = inputs.compose(), inputs.meter
        tokens = meter.count(inputs.prompt(window))
        by_section: Counter[str] = Counter()
        for section, message in window.messages:
            by_section[section] += meter.count(meter.template.block(message))
        for largest, _ in by_section.most_common(1):
            by_section[largest] += tokens - by_section.total()  # the template's opening and cue
        return v1.DescribeContextResponse(
            revision=inputs.gathered.revision,
            pressure=inputs.pressure(window),
            stats=inputs.stats(tokens),
            max_tokens=meter.max_tokens,
            sections=[
                v1.Section(name=name, tokens=by_section[name]) for name in SECTIONS if by_section[name]
            ],
            summaries=tree.summaries(inputs.gathered.summary_tree),
        )

    def compact(self, request: v1.CompactSessionRequest) -> v1.CompactSessionResponse:
        ask = v1.BuildPromptRequest(
            collection=request.collection,
            session_id=request.session_id,
            summary_method=request.summary_method,
            retrieval=v1.RETRIEVAL_WORDS,
        )
        inputs = self._gather(ask, compact=False)
        before = inputs.stats_alone()
        inputs.gathered.summary_tree.CopyFrom(self._compactor.compact(inputs.compaction()))
        return v1.CompactSessionResponse(
            revision=inputs.gathered.revision, before=before, after=inputs.stats_alone()
        )

    def stats(self, request: v1.GetSessionRequest) -> v1.GetSessionResponse:
        inputs = self._gather(
            v1.BuildPromptRequest(
                collection=request.collection, session_id=request.session_id, retrieval=v1.RETRIEVAL_WORDS
            )
        )
        return v1.GetSessionResponse(
            revision=inputs.gathered.revision,
            session_id=request.session_id,
            settings=inputs.settings,
            stats=inputs.stats_alone(),
            user_id=inputs.gathered.session.user_id,
        )

    def _gather(self, request: ViewRequest, *, compact: bool = True) -> _Inputs:
        count = tokenizers.counter(tokenizers.checked_tokenizer(request.tokenizer))
        ask = internal.GatherSessionRequest(
            collection=request.collection,
            session_id=event_checks.session_id(request.session_id),
            overrides=event_checks.settings(request),
            query=checked_query(request.query, "query", required=False).strip(),
            sources=sorted(set(request.sources) - {v1.SOURCE_UNSPECIFIED}),
            retrieval=request.retrieval,
        )
        gathered = self._indexer.call(ask, internal.GatherSessionResponse)
        settings = effective_settings(gathered.session.settings, ask.overrides)
        meter = TokenMeter(TEMPLATES[request.template], count, settings.max_tokens, settings.picture_tokens)
        points_before = partial(self._points.of, ask, gathered.session, settings.summary_method)
        inputs = _Inputs(request, gathered, settings, meter, points_before)
        covered = 0 if gathered.tree_is_substitute else last_summarised(gathered.summary_tree)
        due = compact and compaction.is_due(gathered.session, settings, covered)
        if due and (current := self._compactor.catch_up(inputs.compaction())) is not None:
            gathered.summary_tree.CopyFrom(current)
        return inputs
