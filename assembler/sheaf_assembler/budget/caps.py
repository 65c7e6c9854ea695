"""The caps on one reply, and how much of them a text takes."""

from __future__ import annotations

from dataclasses import dataclass

from sheaf.contract.arguments import MAX_REPLY_BYTES
from sheaf.text.strings import char_count, to_json
from sheaf_assembler.budget.tokenizers import Counter

# A control character is the worst case: JSON spells it with six bytes.
_MOST_BYTES_A_CHARACTER = 6


@dataclass(frozen=True, slots=True)
class Budget:
    chars: int
    tokens: int = 0
    count: Counter = len
    # The ceiling on the UTF-8 of the reply's JSON form.
    bytes: int = MAX_REPLY_BYTES
    # Whether the caps measure JSON, or a string that JSON has yet to escape.
    measures_json: bool = True

    def share(self, text: str, reserved: int = 0) -> float:
        """The part of the tightest cap that `text` takes, with `reserved` more characters of any ASCII."""
        share = (char_count(text) + reserved) / self.chars
        if self.tokens:
            share = max(share, (self.count(text) + reserved) / self.tokens)
        if self.chars * _MOST_BYTES_A_CHARACTER > self.bytes:
            sent = text if self.measures_json else to_json(text)
            share = max(share, (len(sent.encode()) + reserved) / self.bytes)
        return share

    def fits(self, text: str, reserved: int = 0) -> bool:
        return self.share(text, reserved) <= 1

    @property
    def likely_chars(self) -> int:
        """About how much English fits."""
        return min(self.chars, 5 * self.tokens) if self.tokens else self.chars
