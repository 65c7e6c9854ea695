"""What either layout composes a context window from."""

from __future__ import annotations

from sheaf import v1
from sheaf.contract.events import Lane
from sheaf.internal.v1 import GatherSessionResponse
from sheaf.ranking.model import MODEL
from sheaf_assembler.sessions.render import quotes
from sheaf_assembler.sessions.render.token_cost import TokenMeter
from sheaf_assembler.sessions.window.exchanges import Exchange, exchanges_of
from sheaf_assembler.sessions.window.facts import Facts
from sheaf_assembler.sessions.window.recall import Recall

# In a small budget a share would hold nothing but the mark of a cut.
LEAST_USEFUL_TOKENS = 64
_STRONG_LOGIT = MODEL["event_window"]["implicit_threshold"] * (
    MODEL["event"]["own_score"] + MODEL["event"]["nearby_scores"]
)
_ASKED_CHARS = 1000


class Material:
    def __init__(
        self, gathered: GatherSessionResponse, settings: v1.SessionSettings, query: str, meter: TokenMeter
    ) -> None:
        self.gathered, self.settings, self.query, self.meter = gathered, settings, query, meter
        newest_turn = gathered.session.newest_turn
        self.asked = query or "".join(
            logged.event.content[:_ASKED_CHARS]
            for logged in gathered.events
            if logged.event.sequence == newest_turn
        )
        self.exchanges = exchanges_of(gathered.events, meter.max_tokens, self.asked)
        self._others = exchanges_of(gathered.other_events, meter.max_tokens, self.asked)
        # A picture may come a message before the question about it, or in a result that a reminder follows.
        answers = (e.first for e in self.exchanges if e.role == "assistant" and not e.event.tool_calls)
        answered = max([gathered.tail_start - 1, *(first for first in answers if first < newest_turn)])
        # The system messages, what was fetched of the newest turn, and the pictures that it is about.
        self.protected = [
            exchange
            for exchange in self.exchanges
            if exchange.lane == Lane.SYSTEM
            or (exchange.lane == Lane.CONVERSATION and exchange.first > answered and exchange.has_media)
            or (
                exchange.lane == Lane.CONVERSATION
                and exchange.sequences[-1] >= newest_turn
                and (exchange.sequences[-1] >= gathered.tail_start or exchange.first == newest_turn)
            )
        ]
        self._logged = (*gathered.events, *gathered.other_events)
        self.quoter = quotes.Quoter({quotes.speaker(logged.event) for logged in self._logged})
        self.facts = Facts(gathered, meter, self.quoter)

    def of_lanes(self, *lanes: Lane) -> list[Exchange]:
        return [exchange for exchange in self.exchanges if exchange.lane in lanes]

    def recall(self, own: list[Exchange], max_tokens: float) -> Recall:
        """From these and the owner's other sessions. A quotation is cut to a share of `max_tokens`."""
        return Recall([*self._others, *own], self.asked, self.meter, self.quoter, max_tokens)

    @property
    def least_implicit_logit(self) -> float:
        """Recall that nobody asked for takes only strong matches, or else the best that there are."""
        return min(_STRONG_LOGIT, max((logged.logit for logged in self._logged), default=0))
