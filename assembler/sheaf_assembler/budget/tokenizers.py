"""Counts tokens, with no network. Special tokens such as `<|endoftext|>` count as plain text."""

from __future__ import annotations

import string
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from sheaf.errors import Reason, SheafError, quoted

DEFAULT_TOKENIZER = "o200k_base"
TOKENIZERS = (DEFAULT_TOKENIZER, "cl100k_base", "estimate")
_LONGEST_ENCODED_CHARS = 999_999

Counter = Callable[[str], int]

# Tenths of a token for each byte of UTF-8. A character of several bytes is charged on its first.
_TENTHS = bytes(
    3 if chr(byte) in string.ascii_lowercase + " " else 10 if byte < 0x80 else 0 if byte < 0xC0
    else 10 if byte < 0xE0 else 17 if byte < 0xF0 else 40
    for byte in range(256)
)  # fmt: skip


def _estimate(text: str) -> int:
    return -(-sum(text.encode().translate(_TENTHS)) // 10)


def checked_tokenizer(name: str) -> str:
    if name and name not in TOKENIZERS:
        problem = f"there is no tokenizer {quoted(name)}; choose from {', '.join(TOKENIZERS)}"
        raise SheafError(Reason.INVALID_ARGUMENT, problem)
    return name or DEFAULT_TOKENIZER


@cache
def counter(name: str) -> Counter:
    count: Counter
    if checked_tokenizer(name) == "estimate":
        count = _estimate
    elif sys.version_info < (3, 14):
        from rs_bpe.bpe import openai

        count = getattr(openai, checked_tokenizer(name))().count
    else:
        # Slower, but it has wheels for every Python.
        from bpe_openai import TokenLimitError, get_encoding

        count = partial(
            _count_any_length, get_encoding(checked_tokenizer(name)).encode_ordinary, TokenLimitError
        )
    return count


def _count_any_length(encode: Callable[[str], list[int]], too_many: Any, text: str) -> int:
    """`encode` refuses very long texts. No reply is that long, so no cap depends on the tokens at a seam."""
    tokens = 0
    for start in range(0, len(text), _LONGEST_ENCODED_CHARS):
        try:
            tokens += len(encode(text[start : start + _LONGEST_ENCODED_CHARS]))
        except too_many as error:
            tokens += error.token_count
    return tokens
