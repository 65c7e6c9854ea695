"""The last stage of ranking events: adds features of their text to the indexer's logits, and fills a budget.

As in the selector of sentences, the method is greedy by score per cost, and an exchange beside a picked one is
cheaper because it needs no label.
"""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import date
from functools import cache
from itertools import count, groupby

import numpy as np

from sheaf.contract.events import cut_mark
from sheaf.internal.v1 import LoggedEvent
from sheaf.ranking.model import MODEL, Features
from sheaf.text import analyzer
from sheaf.text.query import parse_query
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.render.chat_templates import text_of
from sheaf_assembler.sessions.render.token_cost import TokenMeter
from sheaf_assembler.sessions.window.exchanges import Exchange
from sheaf_assembler.sessions.window.messages import quoted_message

_LONGEST_SHARE = 0.35
_RESULT_SHARE = 0.1
_MISSES_BEFORE_FULL = 30
_LABEL_TOKENS = 11


def recall_features(speakers: Sequence[str], query: str) -> Features:
    asked = {term.text for term in parse_query(query).terms if term.selects} | set(analyzer.terms(query))

    @cache
    def is_named(speaker: str) -> bool:
        words = [set(analyzer.chunk_terms(word)) for word in speaker.split()]
        return bool(words) and all(terms and terms <= asked for terms in words)

    return {"speaker_is_named": np.array([is_named(speaker) for speaker in speakers], np.float64)}


class Recall:
    def __init__(
        self,
        exchanges: Sequence[Exchange],
        query: str,
        meter: TokenMeter,
        quoter: quotes.Quoter,
        max_tokens: float,
    ) -> None:
        self._query, self._meter, self._quoter, self._max_tokens = query, meter, quoter, max_tokens
        self._exchanges = [exchange for exchange in exchanges if exchange.logit is not None]
        self._by_sequence = {
            (exchange.session_id, sequence): exchange
            for exchange in self._exchanges
            for sequence in exchange.sequences
        }
        speakers = [exchange.logged[0].event.name for exchange in self._exchanges]
        logits = MODEL.logits("recall", recall_features(speakers, query)).tolist()
        self._logits: dict[Exchange, float] = {
            e: (e.logit or 0) + own for e, own in zip(self._exchanges, logits, strict=True)
        }
        self._lines: dict[Exchange, list[str]] = {}
        self.cut: set[tuple[str, int]] = set()
        # The days of other sessions that have their label.
        self._labelled: set[tuple[str, date]] = set()
        self.picked: dict[Exchange, float] = {}

    def fill(self, remaining: float, is_shown: Callable[[Exchange], bool], min_logit: float) -> float:
        """Adds exchanges that are not shown. Returns the tokens that they take."""
        unused = [
            e
            for e in self._exchanges
            if e not in self.picked and (e.logit or 0) >= min_logit and not is_shown(e)
        ]
        order = count()
        queue = [
            (-self._log_score_per_cost(exchange), next(order), exchange) for exchange in reversed(unused)
        ]
        heapq.heapify(queue)
        waiting, spent, misses = set(unused), 0.0, 0
        while queue and misses < _MISSES_BEFORE_FULL:
            exchange = heapq.heappop(queue)[2]
            if exchange not in waiting:
                continue
            cost = self._meter.text(self._meter.template.escaped("".join(self._quoted(exchange))))
            cost += self._labels_added(exchange) * self._meter.text(
                self._meter.template.escaped(self._label(exchange))
            )
            cost += 0 if self.picked else self._meter.messages([quotes.own_message("recalled", "")])
            if spent + cost > remaining:
                misses += 1
                continue
            waiting.remove(exchange)
            self.picked[exchange] = cost
            self._labelled.add((exchange.session_id, quotes.day_of(exchange.logged[0].event)))
            spent += cost
            for neighbour in filter(waiting.__contains__, self._neighbours(exchange)):
                heapq.heappush(queue, (-self._log_score_per_cost(neighbour), next(order), neighbour))
        return spent

    def text(self) -> str:
        """Day by day, so that the newer of two statements stands later. Each session keeps its own order."""
        by_session: dict[str, list[tuple[LoggedEvent, str]]] = defaultdict(list)
        for exchange in self.picked:
            by_session[exchange.session_id] += zip(exchange.logged, self._quoted(exchange), strict=True)
        days = [
            [
                list(day)
                for _, day in groupby(
                    sorted(quoted, key=_sequence), lambda pair: quotes.day_of(pair[0].event)
                )
            ]
            for _, quoted in sorted(by_session.items())
        ]
        parts = []
        for day in heapq.merge(*days, key=lambda day: day[-1][0].event.create_time.ToMicroseconds()):
            previous = 0
            for logged, line in day:
                event, session_id = logged.event, logged.session_id
                if not previous or previous != event.sequence - 1:
                    is_later = previous and session_id
                    parts.append(
                        quotes.later_label(event) if is_later else quotes.run_label(event, session_id)
                    )
                parts.append(line)
                previous = event.sequence
        return "".join(parts)

    def _neighbours(self, exchange: Exchange) -> list[Exchange]:
        beside = (exchange.first - 1, exchange.sequences[-1] + 1)
        return [
            other for sequence in beside if (other := self._by_sequence.get((exchange.session_id, sequence)))
        ]

    def _label(self, exchange: Exchange) -> str:
        event, session_id = exchange.logged[0].event, exchange.session_id
        if session_id and (session_id, quotes.day_of(event)) in self._labelled:
            return quotes.later_label(event)
        return quotes.run_label(event, session_id)

    def _labels_added(self, exchange: Exchange) -> int:
        return 1 - sum(neighbour in self.picked for neighbour in self._neighbours(exchange))

    def _log_score_per_cost(self, exchange: Exchange) -> float:
        """A logit is per token, so it is discounted by the part of the cost that is not text."""
        tokens = len(exchange.logged[0].event.content.encode()) / 4 + 1
        cost = max(tokens + 3 + self._labels_added(exchange) * _LABEL_TOKENS, tokens / 2)
        return self._logits[exchange] + math.log(tokens / cost)

    def _quoted(self, exchange: Exchange) -> list[str]:
        if exchange not in self._lines:
            lines = self._lines[exchange] = []
            for logged in exchange.logged:
                event = logged.event
                share = _RESULT_SHARE if event.role == "tool" else _LONGEST_SHARE
                chars_a_token = 4 * len(event.content) / max(len(event.content.encode()), 1)
                chars = max(int(share * self._max_tokens * chars_a_token), 120)
                message = quoted_message(logged, chars, self._query)
                if message.truncated:
                    self.cut.add((exchange.session_id, event.sequence))
                    if logged.snippet:
                        message.content = f"…{logged.snippet[: max(chars, 600)]}{cut_mark(event.sequence)}"
                lines.append(self._quoter.line(quotes.speaker(event), text_of(message)))
        return self._lines[exchange]


def _sequence(quoted: tuple[LoggedEvent, str]) -> int:
    return quoted[0].event.sequence
