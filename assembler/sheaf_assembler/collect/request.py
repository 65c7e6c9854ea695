"""A collect request, checked and with its defaults filled in."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

from sheaf import v1
from sheaf.contract import cursor, memory_note
from sheaf.contract.arguments import (
    MAX_OUTPUT_CHARS,
    MAX_REPLY_BYTES,
    checked_path,
    checked_query,
    collection_name,
    size,
)
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import GatherRequest, Position
from sheaf_assembler.budget.caps import Budget
from sheaf_assembler.budget.tokenizers import checked_tokenizer, counter

CHANGEABLE = (
    "max_docs",
    "max_chars_per_doc",
    "max_output_chars",
    "max_tokens",
    "compression_mode",
    "tokenizer",
    "quiet",
    "reserved_chars",
)
_MODE_CAPS = {
    v1.COMPRESSION_MODE_AGGRESSIVE: 2800,
    v1.COMPRESSION_MODE_BALANCED: 5200,
    v1.COMPRESSION_MODE_NONE: MAX_OUTPUT_CHARS,
}
# The most that a `WalkState` takes: its position, and the walk's start.
_POSITION_BYTES, _START_BYTES = 26, 9
# The longest token in base64 that holds its request: this many characters, or this share of a token cap.
_INLINE_CHARS, _INLINE_SHARE = 200, 0.4
# A structured batch of fewer tokens has little space for text, so only a very short request stays in its token.
_TIGHT_CAP, _TIGHT_INLINE_CHARS = 800, 84
_CHARS_A_TOKEN = 4
# Beside a prompt: the token, the note's path and the counts.
_PROMPT_ENVELOPE_BYTES = 8 << 10


class TokenForm(NamedTuple):
    """How a walk's continuation tokens are made."""

    is_inline: bool
    is_decimal: bool
    # What a reply is measured with before its token is known, and the characters to add, each counted as a token.
    stand_in: str
    reserved: int


@dataclass(frozen=True)
class Plan:
    # What a token remembers: the request as it was given, which is shorter.
    given: v1.CollectContextRequest
    settings: v1.CollectContextRequest

    @classmethod
    def of(cls, given: v1.CollectContextRequest) -> Plan:
        filled = without(given)
        filled.collection = collection_name(given.collection)
        filled.scope = given.scope or v1.SCOPE_TOPIC
        if filled.scope == v1.SCOPE_TOPIC and not given.topic.strip():
            raise SheafError(
                Reason.TOPIC_REQUIRED, "topic is empty; give a question or keywords, or use scope all"
            )
        checked_query(given.topic, "topic", required=False)
        if not 0 <= given.min_confidence <= 1:
            problem = f"min_confidence is {given.min_confidence:g}; give a number from 0 to 1"
            raise SheafError(Reason.INVALID_ARGUMENT, problem)
        filled.order = given.order or (v1.ORDER_RELEVANCE if given.topic.strip() else v1.ORDER_PATH)
        filled.format = given.format or v1.FORMAT_STRUCTURED
        filled.memory_mode = given.memory_mode or v1.MEMORY_MODE_RESPONSE_ONLY
        filled.memory_path = checked_path(given.memory_path or memory_note.DEFAULT_PATH, "memory_path")
        filled.tokenizer = checked_tokenizer(given.tokenizer)
        filled.max_docs = size("max_docs", given.max_docs, 20, 100)
        filled.max_chars_per_doc = size("max_chars_per_doc", given.max_chars_per_doc, 1800, MAX_OUTPUT_CHARS)
        filled.max_tokens = size("max_tokens", given.max_tokens, 0, MAX_REPLY_BYTES)
        filled.reserved_chars = size("reserved_chars", given.reserved_chars, 0, MAX_OUTPUT_CHARS // 10)
        mode = v1.COMPRESSION_MODE_NONE if given.max_tokens else given.compression_mode
        default = _MODE_CAPS[mode or v1.COMPRESSION_MODE_BALANCED]
        filled.max_output_chars = size("max_output_chars", given.max_output_chars, default, MAX_OUTPUT_CHARS)
        return cls(given, filled)

    @property
    def topic(self) -> str:
        return self.settings.topic.strip()

    @property
    def by_path(self) -> bool:
        return self.settings.order == v1.ORDER_PATH or not self.topic

    @property
    def shows_prompt(self) -> bool:
        return self.settings.format == v1.FORMAT_PROMPT and not self.settings.quiet

    @property
    def shows_packet(self) -> bool:
        settings = self.settings
        return not (self.shows_prompt or settings.quiet or settings.memory_mode == v1.MEMORY_MODE_VAULT_NOTE)

    @property
    def writes_note(self) -> bool:
        return self.settings.memory_mode != v1.MEMORY_MODE_RESPONSE_ONLY

    @cached_property
    def budget(self) -> Budget:
        settings = self.settings
        ceiling = MAX_REPLY_BYTES - _PROMPT_ENVELOPE_BYTES * self.shows_prompt

        # The reply is counted again for its `estimated_tokens`.
        @lru_cache(maxsize=1)
        def count(text: str) -> int:
            return counter(settings.tokenizer)(text)  # loaded only if it is needed

        return Budget(settings.max_output_chars, settings.max_tokens, count, ceiling, not self.shows_prompt)

    @property
    def _text_wanted(self) -> int:
        """About how much passage text a batch can use. JSON and the packet take their part of a cap."""
        settings = self.settings
        if settings.quiet:
            return min(settings.max_docs * (settings.max_chars_per_doc + 100), 2 * MAX_OUTPUT_CHARS)
        chars = self.budget.likely_chars
        return chars if self.shows_prompt else max(chars // 2, min(chars, 1000), chars - 2600 - chars // 5)

    def gather_request(self, position: Position) -> GatherRequest:
        settings = self.settings
        return GatherRequest(
            collection=settings.collection,
            topic=self.topic,
            history=settings.history,
            filter=settings.filter,
            all_documents=settings.scope == v1.SCOPE_ALL,
            by_path=self.by_path,
            position=position,
            max_docs=settings.max_docs,
            chars_per_doc=settings.max_chars_per_doc,
            chars=self._text_wanted,
            retrieval=settings.retrieval,
        )

    @cached_property
    def token(self) -> TokenForm:
        """A long topic is kept by the indexer when its token would crowd out the evidence."""
        settings = self.settings
        cap = settings.max_tokens if not self.shows_prompt or settings.reserved_chars else 0
        # Digits save tokens but take more characters, and the estimate counts each as a token.
        decimal = 0 < _CHARS_A_TOKEN * cap <= settings.max_output_chars and settings.tokenizer != "estimate"
        state_bytes = _POSITION_BYTES + _START_BYTES * self.writes_note
        is_tight = cap < _TIGHT_CAP and not (self.shows_prompt or settings.quiet)
        most = _TIGHT_INLINE_CHARS if is_tight else max(_INLINE_CHARS, _INLINE_SHARE * cap)
        inline = not cap or len(cursor.longest(self.given, state_bytes)) <= most
        longest = cursor.longest(self.given, state_bytes, inline=inline, decimal=decimal)
        return TokenForm(inline, decimal, *((longest, 0) if decimal else ("a", len(longest))))
