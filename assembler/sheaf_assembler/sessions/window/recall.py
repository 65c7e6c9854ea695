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

from sheaf import v1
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
# Another tokenizer, or a quotation's speaker, does not make a message cheaper than this share of its stored count.
_LEAST_OF_STORED = 0.7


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
        at = {(e.session_id, sequence): e for e in self._exchanges for sequence in e.sequences}.get
        self._neighbours = {
            e: (at((e.session_id, e.first - 1)), at((e.session_id, e.sequences[-1] + 1)))
            for e in self._exchanges
        }
        self._likely_tokens = {e: len(e.event.content.encode()) / 4 + 1 for e in self._exchanges}
        speakers = [exchange.event.name for exchange in self._exchanges]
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
            if (cost := self._cost(exchange, remaining - spent)) > remaining - spent:
                misses += 1
                continue
            waiting.remove(exchange)
            self.picked[exchange] = cost
            self._labelled.add((exchange.session_id, quotes.day_of(exchange.event)))
            spent += cost
            for neighbour in self._neighbours[exchange]:
                if neighbour in waiting:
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

    def _cost(self, exchange: Exchange, left: float) -> float:
        """Infinite if it is plain that more than `left` is needed, as it is for most once the budget is nearly full."""
        meter, labels = self._meter, self._labels_added(exchange)
        stored = exchange.logged[0].tokens
        if labels >= 0 and _LEAST_OF_STORED * stored > left and self._is_quoted_as_it_is(exchange.event):
            return math.inf
        cost = meter.text(meter.template.escaped("".join(self._quoted(exchange))))
        if labels:
            cost += labels * meter.text(meter.template.escaped(self._label(exchange)))
        return cost if self.picked else cost + meter.messages([quotes.own_message("recalled", "")])

    def _label(self, exchange: Exchange) -> str:
        event, session_id = exchange.event, exchange.session_id
        if session_id and (session_id, quotes.day_of(event)) in self._labelled:
            return quotes.later_label(event)
        return quotes.run_label(event, session_id)

    def _labels_added(self, exchange: Exchange) -> int:
        before, after = self._neighbours[exchange]
        return 1 - (before in self.picked) - (after in self.picked)

    def _log_score_per_cost(self, exchange: Exchange) -> float:
        """A logit is per token, so it is discounted by the part of the cost that is not text."""
        tokens = self._likely_tokens[exchange]
        cost = max(tokens + 3 + self._labels_added(exchange) * _LABEL_TOKENS, tokens / 2)
        return self._logits[exchange] + math.log(tokens / cost)

    def _quoted(self, exchange: Exchange) -> list[str]:
        if exchange not in self._lines:
            self._lines[exchange] = [
                self._quoter.line(quotes.speaker(logged.event), self._quotation(logged))
                for logged in exchange.logged
            ]
        return self._lines[exchange]

    def _quotation(self, logged: LoggedEvent) -> str:
        if self._is_quoted_as_it_is(event := logged.event):
            return event.content
        message = quoted_message(logged, chars := self._most_chars(event), self._query)
        if message.truncated:
            self.cut.add((logged.session_id, event.sequence))
            if logged.snippet:
                message.content = f"…{logged.snippet[: max(chars, 600)]}{cut_mark(event.sequence)}"
        return text_of(message)

    def _is_quoted_as_it_is(self, event: v1.Event) -> bool:
        has_more = event.truncated or event.raw_json or event.provider_json or event.tool_calls
        return not has_more and len(event.content) <= self._most_chars(event)

    def _most_chars(self, event: v1.Event) -> int:
        share, content = _RESULT_SHARE if event.role == "tool" else _LONGEST_SHARE, event.content
        chars_a_token = 4 * len(content) / (len(content.encode()) or 1)
        return max(int(share * self._max_tokens * chars_a_token), 120)


def _sequence(quoted: tuple[LoggedEvent, str]) -> int:
    return quoted[0].event.sequence
