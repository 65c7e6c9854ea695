"""Chooses older exchanges to quote, by their odds for their price."""

from __future__ import annotations

import heapq
import math
from collections.abc import Collection, Sequence
from itertools import count

from sheaf.text import analyzer
from sheaf.text.query import parse_query
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.render.chat_templates import text_of
from sheaf_assembler.sessions.render.token_cost import TokenMeter
from sheaf_assembler.sessions.window.exchanges import Exchange, cut_mark, message_of

# Log odds, fitted together with the indexer's.
_NAMED_SPEAKER = 2.1
_LONGEST_SHARE = 0.35
_RESULT_SHARE = 0.1
_MISSES_BEFORE_FULL = 30
_LABEL_TOKENS = 11


class Recall:
    def __init__(
        self, exchanges: Sequence[Exchange], query: str, meter: TokenMeter, quoter: quotes.Quoter
    ) -> None:
        self._meter, self._quoter = meter, quoter
        self._exchanges = [exchange for exchange in exchanges if exchange.logit is not None]
        self._by_sequence = {
            sequence: exchange for exchange in self._exchanges for sequence in exchange.sequences
        }
        self._asked = {term.text for term in parse_query(query).terms if term.selects} | set(
            analyzer.terms(query)
        )
        self._named: dict[str, float] = {}
        self._lines: dict[Exchange, list[str]] = {}
        self.cut: set[int] = set()
        self.picked: dict[Exchange, float] = {}

    def fill(self, remaining: float, shown: Collection[Exchange], min_logit: float = -math.inf) -> float:
        """Adds exchanges that are not `shown`. Returns the tokens that they take."""
        open_ = [
            e
            for e in self._exchanges
            if e not in shown and e not in self.picked and (e.logit or 0) >= min_logit
        ]
        order = count()
        queue = [(-self._density(exchange), next(order), exchange) for exchange in reversed(open_)]
        heapq.heapify(queue)
        waiting, spent, misses = set(open_), 0.0, 0
        while queue and misses < _MISSES_BEFORE_FULL:
            exchange = heapq.heappop(queue)[2]
            if exchange not in waiting:
                continue
            cost = self._meter.text(self._meter.template.escaped("".join(self._quoted(exchange))))
            cost += self._labels_added(exchange) * self._meter.text(
                quotes.run_label(exchange.logged[0].event)
            )
            cost += 0 if self.picked else self._meter.messages([quotes.own_message("recalled", "")])
            if spent + cost > remaining:
                misses += 1
                continue
            waiting.remove(exchange)
            self.picked[exchange] = cost
            spent += cost
            for neighbour in filter(waiting.__contains__, self._neighbours(exchange)):
                heapq.heappush(queue, (-self._density(neighbour), next(order), neighbour))
        return spent

    def text(self) -> str:
        quoted = [pair for e in self.picked for pair in zip(e.logged, self._quoted(e), strict=True)]
        parts, previous = [], None
        for logged, line in sorted(quoted, key=lambda pair: pair[0].event.sequence):
            event = logged.event
            if previous != (event.sequence - 1, quotes.day_of(event)):
                parts.append(quotes.run_label(event))
            parts.append(line)
            previous = (event.sequence, quotes.day_of(event))
        return "".join(parts)

    def _neighbours(self, exchange: Exchange) -> list[Exchange]:
        near = (self._by_sequence.get(exchange.first - 1), self._by_sequence.get(exchange.sequences[-1] + 1))
        return [other for other in near if other]

    def _labels_added(self, exchange: Exchange) -> int:
        return 1 - sum(neighbour in self.picked for neighbour in self._neighbours(exchange))

    def _density(self, exchange: Exchange) -> float:
        """In logarithms: the odds, less the part of the price that is labels."""
        event = exchange.logged[0].event
        tokens = len(event.content.encode()) / 4 + 1
        cost = max(tokens + 3 + self._labels_added(exchange) * _LABEL_TOKENS, tokens / 2)
        logit = (exchange.logit or 0) + _NAMED_SPEAKER * self._is_named(event.name)
        return logit + math.log(tokens / cost)

    def _is_named(self, name: str) -> float:
        if name not in self._named:
            words = [set(analyzer.chunk_terms(word)) for word in name.split()]
            self._named[name] = float(bool(words) and all(terms and terms <= self._asked for terms in words))
        return self._named[name]

    def _quoted(self, exchange: Exchange) -> list[str]:
        if exchange not in self._lines:
            lines = self._lines[exchange] = []
            for logged in exchange.logged:
                event = logged.event
                share = _RESULT_SHARE if event.role == "tool" else _LONGEST_SHARE
                chars = max(
                    int(
                        4
                        * share
                        * self._meter.max_tokens
                        * len(event.content)
                        / max(len(event.content.encode()), 1)
                    ),
                    120,
                )
                message = message_of(event, chars)
                if message.truncated:
                    self.cut.add(event.sequence)
                    if logged.snippet:
                        message.content = f"…{logged.snippet[: max(chars, 600)]}{cut_mark(event.sequence)}"
                lines.append(self._quoter.line(quotes.speaker(event), text_of(message)))
        return self._lines[exchange]
