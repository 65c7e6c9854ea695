"""Fits the system messages and the newest turn, giving up the least important part first."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from sheaf import v1
from sheaf.contract.arguments import budget_too_small
from sheaf.contract.events import Lane
from sheaf_assembler.sessions.render.token_cost import LEAST_CHARS, TokenMeter, longest_fitting
from sheaf_assembler.sessions.window.exchanges import Exchange

Shown = dict[Exchange, list[v1.Event]]

# A result that has to be cut anyway leaves some budget for what came before it.
_SHARE_WHEN_CUT = 0.75
_USEFUL_CHARS = 160


@dataclass(frozen=True, slots=True)
class Pinned:
    shown: Shown
    tokens: float


def pin(exchanges: list[Exchange], meter: TokenMeter, reserved: float = 0) -> Pinned:
    """`exchanges` are in order. The work is what the assistant and its tools did in the newest turn.

    They leave the `reserved` tokens free if they can.
    """
    work = [e for e in exchanges if e.lane == Lane.CONVERSATION and e.role != "user"]
    is_work = set(work)
    spare_system = [e for e in exchanges if e.lane == Lane.SYSTEM][1:-1]
    longest = max((exchange.longest for exchange in exchanges), default=0)

    def attempt(work_chars: int | None, other_chars: int | None, dropped: list[Exchange]) -> Pinned:
        gone = set(dropped)
        shown = {
            e: e.messages(work_chars if e in is_work else other_chars) for e in exchanges if e not in gone
        }
        return Pinned(shown, meter.prompt([message for messages in shown.values() for message in messages]))

    def fitted(build: Callable[[int], Pinned], most: int, least: int, remaining: float) -> Pinned | None:
        size = longest_fitting(most, lambda n: build(n).tokens <= remaining, least)
        return None if size is None else build(size)

    cap = meter.max_tokens - reserved
    if (whole := attempt(None, None, [])).tokens <= cap:
        return whole
    # The oldest steps of a long turn may go. Its last step stays, or an agent would repeat it.
    steps = work[:-1]
    found = (
        fitted(lambda n: attempt(n, None, []), longest, _USEFUL_CHARS, _SHARE_WHEN_CUT * cap)
        or fitted(lambda n: attempt(n, None, []), longest, _USEFUL_CHARS, cap)
        or fitted(lambda n: attempt(_USEFUL_CHARS, None, steps[: len(steps) - n]), len(steps), 0, cap)
        or fitted(lambda n: attempt(_USEFUL_CHARS, n, steps), longest, _USEFUL_CHARS, cap)
        or fitted(
            lambda n: attempt(min(n, _USEFUL_CHARS), n, steps + spare_system), longest, LEAST_CHARS, cap
        )
    )
    if found:
        return found
    if reserved:
        return pin(exchanges, meter)
    least = attempt(LEAST_CHARS, LEAST_CHARS, steps + spare_system)
    raise budget_too_small("max_tokens", meter.max_tokens, math.ceil(least.tokens))
