"""Cuts texts and lists into pages that hold their caps, and carries a request from page to page."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeVar

from google.protobuf.message import Message

from sheaf.batches import first_batch
from sheaf.contract import cursor
from sheaf.contract.arguments import (
    MAX_OUTPUT_CHARS,
    MAX_REPLY_BYTES,
    budget_too_small,
    collection_name,
    size,
)
from sheaf.contract.json_form import json_form
from sheaf.contract.messages import without
from sheaf.internal.v1 import ListPosition, TextPosition
from sheaf.text.strings import char_count, first_chars, line_ends, to_json
from sheaf_assembler.budget.caps import Budget
from sheaf_assembler.paging.signer import Request, Signer, resumed

State = TypeVar("State", bound=Message)

_SIZES = ("max_chars", "page_size", "max_results")
# Beside a page of text: its path, its hash and its cursor.
_TEXT_ENVELOPE_BYTES = 8 << 10
_LIST_POSITION_BYTES = 32
# What giving `max_chars` may add to a cursor.
_WIDER_CURSOR_CHARS = 8


def continued(
    signer: Signer, request: Request, state_type: type[State], **defaults: Any
) -> tuple[Request, State]:
    """The request that a cursor stands for, with the sizes that `request` changes, and its position."""
    given = without(request, "cursor")
    if not (token := getattr(request, "cursor", "")):
        return given, state_type()
    remembered, state = signer.open(token, type(request), state_type)
    effective = type(request)(**(defaults | {"collection": collection_name("")}))
    effective.MergeFrom(remembered)
    return resumed(given, remembered, effective, _SIZES), state


def text_page_size(max_chars: int) -> int:
    return size("max_chars", max_chars, 12_000, MAX_OUTPUT_CHARS)


def text_page(text: str, position: TextPosition, max_chars: int) -> tuple[str, TextPosition | None]:
    """The first page of `text`, which starts at `position`, and the position of the next if there is one."""
    page = first_chars(text, max_chars)
    if text and not page:
        raise budget_too_small("max_chars", max_chars, 2)
    while (excess := len(to_json(page).encode()) - MAX_REPLY_BYTES + _TEXT_ENVELOPE_BYTES) > 0:
        page = page[: -max(excess // 6, 200)]
    splits_crlf = page.endswith("\r") and text[len(page) : len(page) + 1] == "\n"
    if splits_crlf and len(page) > 1:
        page, splits_crlf = page[:-1], False
    start = position.start + len(page.encode())
    line = position.line + line_ends(page) - splits_crlf
    return page, TextPosition(
        fingerprint=position.fingerprint, start=start, end=position.end, line=line
    ) if start < position.end else None


def page_size(field: str, value: int) -> int:
    return size(field, value, 20, 100)


def list_budget(request: Any) -> Budget:
    return Budget(size("max_chars", request.max_chars, MAX_OUTPUT_CHARS, MAX_OUTPUT_CHARS))


def cursor_stand_in(request: Message, positions: Sequence[ListPosition] = ()) -> str:
    widest = max([_LIST_POSITION_BYTES, *(position.ByteSize() for position in positions)])
    return cursor.longest(request, widest)


def fit_list(
    signer: Signer,
    request: Any,
    reply: Any,
    field: str,
    positions: Sequence[ListPosition],
    rest: ListPosition | None,
) -> None:
    """Drops whole items from the end of `reply`'s list until it fits, and gives it its cursor."""
    budget, items = list_budget(request), getattr(reply, field)
    reply.page.next_cursor = cursor_stand_in(request, positions) if rest else ""
    if not budget.fits(json_form(reply)):
        wanted = [without(item) for item in items]
        del items[1:]
        reply.page.next_cursor = cursor_stand_in(request, positions) if rest or len(wanted) > 1 else ""
        if (remaining := 1 - budget.share(least := json_form(reply))) < 0:
            raise budget_too_small("max_chars", budget.chars, char_count(least) + _WIDER_CURSOR_CHARS)
        # The first item is in `least` already. The margin is for rounding.
        limit = remaining + _item_share(budget, wanted[0]) - 1e-9
        items.extend(first_batch(wanted, partial(_item_share, budget), limit)[1:])
        rest = positions[len(items) - 1] if len(items) < len(wanted) else rest
    reply.page.next_cursor = signer.seal(request, rest) if rest else ""


def fit_first(
    signer: Signer, request: Any, reply: Any, field: str, positions: Sequence[ListPosition], limit: int
) -> None:
    """`fit_list`, for a list that was fetched with one item more than `limit` to learn whether it goes on."""
    del getattr(reply, field)[limit:]
    fit_list(
        signer, request, reply, field, positions, positions[limit - 1] if len(positions) > limit else None
    )


def _item_share(budget: Budget, item: Message) -> float:
    return budget.share(json_form(item) + ",")
