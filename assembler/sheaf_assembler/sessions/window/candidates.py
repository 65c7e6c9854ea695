"""Snippets from other sources in a context window, each under the call that rereads it."""

from __future__ import annotations

from collections.abc import Iterable

from sheaf import v1
from sheaf.contract.messages import without
from sheaf.text.strings import shortened
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.render.token_cost import TokenMeter, longest_fitting
from sheaf_assembler.sessions.window.exchanges import Exchange


class Candidates:
    def __init__(self, meter: TokenMeter, quoter: quotes.Quoter) -> None:
        self._meter, self._quoter = meter, quoter
        self.shown: list[v1.RetrievedCandidate] = []

    def fill(self, found: Iterable[v1.RetrievedCandidate], allowed: float) -> float:
        """Returns the tokens that they take."""
        spent = self._meter.messages([quotes.own_message("candidates", "")])
        for whole in found:
            if candidate := self._cut_to_fit(whole, allowed - spent):
                spent += self._cost(candidate)
                self.shown.append(candidate)
        return spent if self.shown else 0

    def text(self) -> str:
        return "".join(map(self._quoted, self.shown))

    def hold(self, exchange: Exchange) -> bool:
        """Whether one of them is all of an event of another session."""
        if not self.shown:
            return False
        whole = (exchange.session_id, exchange.first, exchange.event.content)
        return any((found.session_id, found.sequence, found.snippet) == whole for found in self.shown)

    def _quoted(self, candidate: v1.RetrievedCandidate) -> str:
        return f"{quotes.candidate_label(candidate)}{self._quoter.escaped(candidate.snippet)}\n"

    def _cut_to_fit(self, found: v1.RetrievedCandidate, tokens: float) -> v1.RetrievedCandidate | None:
        def cut(chars: int) -> v1.RetrievedCandidate:
            candidate = without(found)
            if chars < len(found.snippet):
                candidate.snippet = shortened(found.snippet, chars)
            return candidate

        chars = longest_fitting(len(found.snippet), lambda n: self._cost(cut(n)) <= tokens)
        return cut(chars) if chars else None

    def _cost(self, candidate: v1.RetrievedCandidate) -> float:
        return self._meter.text(self._meter.template.escaped(self._quoted(candidate)))
