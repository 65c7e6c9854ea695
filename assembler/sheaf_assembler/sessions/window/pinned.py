"""Fits the system messages and the newest turn, giving up the least important part first."""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from sheaf.contract.arguments import budget_too_small
from sheaf.contract.events import SHORT_RESULT_CHARS, Lane, clipped_chars
from sheaf_assembler.sessions.render.token_cost import LEAST_CHARS, TokenMeter, longest_fitting
from sheaf_assembler.sessions.window.exchanges import Exchange, Shown, flat, may_fit
from sheaf_assembler.sessions.window.messages import POINTER, WHOLE, Cut, Extras

# A result that has to be cut anyway leaves some budget for what came before it.
_SHARE_WHEN_CUT = 0.75
# The newest result is not cut below about this share to save the steps before it.
_NEWEST_RESULT_SHARE = 0.1


@dataclass(frozen=True, slots=True)
class Pinned:
    shown: Shown
    tokens: float


def pin(
    exchanges: list[Exchange], meter: TokenMeter, reserved: float = 0, *, is_alone: bool = False
) -> Pinned:
    """`exchanges` are in order. The work is what the assistant and its tools did in the newest turn, and any
    earlier message that is here for its picture.

    They leave the `reserved` tokens free if they can, and some for the other sections unless they are alone.
    """
    question = next((e for e in reversed(exchanges) if e.role == "user"), None)
    work = [e for e in exchanges if e.lane == Lane.CONVERSATION and e is not question]
    starts = [n for n, exchange in enumerate(work) if not (n and exchange.continues)]
    # How many steps ago each was. A step is one reply of the model, with the results of its calls.
    ages = {exchange: len(starts) - bisect(starts, n) for n, exchange in enumerate(work)}
    spare_system = [e for e in exchanges if e.lane == Lane.SYSTEM][1:-1]
    longest = max((exchange.longest for exchange in exchanges), default=0)
    ample = max(int(4 * _NEWEST_RESULT_SHARE * meter.max_tokens), SHORT_RESULT_CHARS)

    def of_step(cut: Cut, age: int) -> Cut:
        """The older a result is, the less of it stays, down to a pointer."""
        if cut.result_chars is None or not age:
            return cut
        chars = cut.result_chars // (1 + age)
        has_pictures = chars >= max(SHORT_RESULT_CHARS, 4 * meter.picture_tokens)
        extras = cut.extras if has_pictures else cut.extras & Extras.TEXT
        return Cut(cut.chars, chars if chars >= SHORT_RESULT_CHARS else POINTER, extras)

    messages_of = cache(Exchange.messages)

    def attempt(of_work: Cut, dropped: Sequence[Exchange] = (), of_others: Cut = WHOLE) -> Pinned:
        gone = set(dropped)
        shown = {
            e: messages_of(e, of_step(of_work, ages[e]) if e in ages else of_others)
            for e in exchanges
            if e not in gone
        }
        return Pinned(shown, meter.prompt(flat(shown)))

    cap = meter.max_tokens - reserved

    def fitted(build: Callable[[int], Pinned], most: int, least: int, share: float = 1) -> Pinned | None:
        size = longest_fitting(most, lambda n: build(n).tokens <= share * cap, least)
        return None if size is None else build(size)

    if may_fit(exchanges, cap) and (whole := attempt(WHOLE)).tokens <= cap:
        return whole
    # The oldest steps of a long turn may go. Its last step stays, or an agent would repeat it.
    earlier, short = work[: starts[-1] if starts else 0], SHORT_RESULT_CHARS
    # The one with the newest event is fetched at any budget, so the least budget that an error names holds.
    newest = max(
        (e for e in exchanges if e.lane == Lane.CONVERSATION), key=lambda e: e.sequences[-1], default=None
    )
    all_but_one = [exchange for exchange in work if exchange is not newest]
    share = 1 if is_alone else _SHARE_WHEN_CUT
    # Cutting a result takes time, so the search rises from small sizes, at which most are pointers.
    uncut, ceiling = ample, min(longest * len(starts), clipped_chars(meter.max_tokens))
    while uncut < ceiling and attempt(Cut(None, uncut, Extras.ALL)).tokens <= cap:
        uncut *= 2

    def intact(chars: int | None, result_chars: int) -> Cut:
        """With its thinking and pictures."""
        return Cut(chars, result_chars, Extras.ALL)

    def opaque(chars: int) -> Cut:
        return Cut(chars, chars, Extras.OPAQUE)

    def bare(chars: int) -> Pinned:
        of_work = Cut(min(chars, short), min(chars, short), Extras.NONE)
        return attempt(of_work, all_but_one + spare_system, Cut(chars, chars, Extras.NONE))

    found = (
        # The results are cut.
        fitted(lambda n: attempt(intact(None, n)), uncut, ample, share)
        or fitted(lambda n: attempt(intact(None, n)), uncut, ample)
        # So are the assistant's words and arguments.
        or fitted(lambda n: attempt(intact(n, ample)), longest, short, share)
        or fitted(lambda n: attempt(intact(n, ample)), longest, short)
        # The oldest steps go.
        or fitted(
            lambda n: attempt(intact(short, ample), work[: starts[-1 - n]] if n else earlier),
            len(starts) - 1,
            0,
        )
        # The last step's results are cut further, and then its thinking goes, and then its pictures.
        or fitted(lambda n: attempt(intact(short, n), earlier), ample, short)
        or fitted(lambda n: attempt(Cut(n, n, Extras.MEDIA), earlier), longest, short)
        or fitted(lambda n: attempt(opaque(n), earlier), longest, short)
        # The system's and the user's messages are cut: beside that thinking, without it, and without their own blocks.
        or fitted(lambda n: attempt(intact(short, short), earlier, intact(n, n)), longest, short)
        or fitted(lambda n: attempt(opaque(short), all_but_one, intact(n, n)), longest, short)
        or fitted(lambda n: attempt(opaque(short), all_but_one, Cut(n, n, Extras.MEDIA)), longest, short)
        or fitted(lambda n: attempt(opaque(short), all_but_one, opaque(n)), longest, short)
        or fitted(bare, longest, LEAST_CHARS)
    )
    if found:
        return found
    if reserved:
        return pin(exchanges, meter, is_alone=is_alone)
    raise budget_too_small("max_tokens", meter.max_tokens, math.ceil(bare(LEAST_CHARS).tokens))
