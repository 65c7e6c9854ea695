"""What messages cost in a template, in tokens."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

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


class TokenMeter:
    """Text is charged more than its tokens where the reply's ceiling in bytes would be reached first."""

    def __init__(self, template: Template, count: Counter, max_tokens: int, picture_tokens: int = 0) -> None:
        self.template, self.count, self.max_tokens = template, count, max_tokens
        self.picture_tokens = picture_tokens
        self._per_byte = max_tokens / _VIEW_BYTES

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


def _overhead(message: v1.Event) -> int:
    names = [message.name, message.tool_call_id, *(call.id + call.name for call in message.tool_calls)]
    overhead = _MESSAGE_BYTES * (1 + len(message.tool_calls)) + 2 * len("".join(names).encode())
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
