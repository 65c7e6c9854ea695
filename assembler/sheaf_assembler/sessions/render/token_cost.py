"""What messages cost in a template, in tokens."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache

from sheaf import v1
from sheaf.cancellation import checkpoint
from sheaf.contract.arguments import MAX_REPLY_BYTES
from sheaf.contract.blocks import returned_media
from sheaf.text.strings import to_json
from sheaf_assembler.budget.tokenizers import Counter
from sheaf_assembler.sessions.render.chat_templates import Template

# The rest of a reply is its pressure, stats and candidates.
_VIEW_BYTES = MAX_REPLY_BYTES - (40 << 10)
_MESSAGE_BYTES = 90
LEAST_CHARS = 24
_SHORT_CHARS = 1000


class TokenMeter:
    """Text is charged more than its tokens where the reply's ceiling in bytes would be reached first."""

    def __init__(self, template: Template, count: Counter, max_tokens: int, picture_tokens: int = 0) -> None:
        self.template, self.max_tokens = template, max_tokens
        self._count = count
        # The whole prompt is counted again for the reply.
        self._last_long = ("", 0)
        self.picture_tokens = picture_tokens
        self._per_byte = max_tokens / _VIEW_BYTES

    def count(self, text: str) -> int:
        if len(text) <= _SHORT_CHARS:
            return _short_count(self._count, text)
        if text != self._last_long[0]:
            self._last_long = text, self._count(text)
        return self._last_long[1]

    def text(self, text: str, overhead_bytes: int = 0) -> float:
        """Twice the bytes, since a reply holds both the prompt and the messages."""
        checkpoint()
        tokens = self.count(text)
        if (12 * len(text) + overhead_bytes) * self._per_byte <= tokens:
            return tokens
        return max(tokens, (2 * len(to_json(text).encode()) + overhead_bytes) * self._per_byte)

    def messages(self, messages: Iterable[v1.Event]) -> float:
        return sum(self.text(self.template.block(m), _overhead(m)) + self._pictures(m) for m in messages)

    def prompt(self, messages: Sequence[v1.Event]) -> float:
        tokens = self.text(self.template.prompt(messages), sum(map(_overhead, messages)))
        return tokens + sum(map(self._pictures, messages))

    def _pictures(self, message: v1.Event) -> int:
        return self.picture_tokens and self.picture_tokens * returned_media(message)


@lru_cache(maxsize=4096)
def _short_count(count: Counter, text: str) -> int:
    """Most of a view's messages, labels and points were in the view before it."""
    return count(text)


def _overhead(message: v1.Event) -> int:
    overhead = _MESSAGE_BYTES + 2 * len((message.name + message.tool_call_id).encode())
    if calls := message.tool_calls:
        overhead += sum(_MESSAGE_BYTES + 2 * len((call.id + call.name).encode()) for call in calls)
    if extras := message.raw_json + message.provider_json:
        overhead += len(to_json(extras).encode())
    return overhead + _MESSAGE_BYTES * bool(extras or message.metadata)


def longest_fitting(longest: int, fits: Callable[[int], bool], least: int = LEAST_CHARS) -> int | None:
    """About the greatest length from `least` to `longest` that fits. What it returns has been tried."""
    if fits(max(longest, least)):
        return max(longest, least)
    if longest <= least or not fits(least):
        return None
    low, high = least, longest
    while high - low > max(low // 50, 1):
        middle = min((low + high) // 2, 4 * low + 1)
        low, high = (middle, high) if fits(middle) else (low, middle)
    return low
