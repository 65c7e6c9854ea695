"""Turns text into index terms.

Terms never span white space, so a text's terms are those of its chunks (`text.split()`), and
chunks repeat enough for a cache to do most of the work.
"""

from __future__ import annotations

import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain, pairwise, repeat, starmap

import regex
import Stemmer

# An index built under another value is rebuilt. Raise the number when any text's terms change.
VERSION = f"1 snowball-{Stemmer.version()}"

MAX_WORD = 64
# Marks a term that stands for the start of a word. It joins inflections that no stemmer here knows.
PREFIX_MARK = "*"
_PREFIX_LENGTH = 5


class Script(IntEnum):
    SPACED = auto()
    HANGUL = auto()
    HAN_KANA = auto()
    THAI = auto()  # with Lao, Khmer and Myanmar
    SYMBOL = auto()


_HANGUL = r"\p{Hangul}"
_HAN_KANA = r"\p{Han}\p{Hiragana}\p{Katakana}ー"
_THAI = r"\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[[\p{{L}}\p{{N}}][\p{{M}}--\p{{Variation_Selector}}]--[{_HANGUL}{_HAN_KANA}{_THAI}]]+"
_TOKEN = regex.compile(
    rf"({_WORD}(?:[-_.]+{_WORD})*(?:\+\+|#(?!{_WORD}))?)|([{_HANGUL}]+)|([{_HAN_KANA}]+)"
    rf"|([[{_THAI}]--\p{{P}}]+)|(\p{{Extended_Pictographic}})",
    regex.V1,
)
# The same, several times faster where it applies.
_ASCII_TOKEN = re.compile(r"[^\W_]+(?:[-_.]+[^\W_]+)*(?:\+\+|#(?![^\W_]))?", re.ASCII)
_SCRIPT_OF_GROUP = dict(enumerate(Script, 1))
_JOINERS = re.compile(r"[-_.+#]+")
_NUMBER_CHARACTERS = "0123456789-_."
_CAMEL_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{N}+")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff\u0640\u064b-\u0652\u0591-\u05bd]")
_ACCENT = re.compile("[\u0300-\u036f]")
_UNACCENTED = str.maketrans("ıłøđ", "ilod")
_HAN = regex.compile(r"\p{Han}")
_STEMMER_BLOCKS = (
    (0x370, "english"),
    (0x400, "greek"),
    (0x530, "russian"),
    (0x590, "armenian"),
    (0x600, "english"),
    (0x700, "arabic"),
    (0x900, "english"),
    (0x980, "hindi"),
    (0xB80, "english"),
    (0xC00, "tamil"),
)


class _Stemmers(threading.local):
    """A Snowball stemmer holds state, so each thread has its own."""

    def __init__(self) -> None:
        self._by_language = {language: Stemmer.Stemmer(language, 0) for _, language in _STEMMER_BLOCKS}

    def stem(self, word: str) -> str:
        first = ord(word[0])
        language = "english"
        if first >= _STEMMER_BLOCKS[0][0]:
            language = next((name for end, name in _STEMMER_BLOCKS if first < end), language)
        return self._by_language[language].stemWord(word) or word


_stemmers = _Stemmers()


def normalised(text: str) -> str:
    return text if text.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", text))


def tokens(text: str) -> Iterator[tuple[Script, str]]:
    """Words and identifiers, and runs of the scripts that are written without spaces."""
    if text.isascii():
        return zip(repeat(Script.SPACED), _ASCII_TOKEN.findall(text))
    return ((_SCRIPT_OF_GROUP[match.lastindex or 1], match[0]) for match in _TOKEN.finditer(normalised(text)))


def parts(token: str) -> list[str]:
    """The plain words of an identifier such as `load_user_prefs`, `OPS-731` or `C++`."""
    return [token] if token.isalnum() else [part for part in _JOINERS.split(token) if part]


def stem(word: str) -> str:
    return _stemmers.stem(word.casefold()[:MAX_WORD])


def pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


def is_han(character: str) -> bool:
    return _HAN.match(character) is not None


@lru_cache(maxsize=1 << 15)
def _word_terms(word: str) -> tuple[str, ...]:
    lower = word.casefold()[:MAX_WORD]
    terms = [_stemmers.stem(lower)]
    if not lower.isascii():
        bare = _ACCENT.sub("", unicodedata.normalize("NFD", lower)).translate(_UNACCENTED)
        bare = unicodedata.normalize("NFC", bare)
        if bare and bare != lower:
            terms.append(_stemmers.stem(bare))
            lower = bare
    if len(lower) >= _PREFIX_LENGTH and (lower.isalpha() or not lower.isascii()):
        terms.append(lower[:_PREFIX_LENGTH] + PREFIX_MARK)
    if not (word.islower() or word.isupper() or word.istitle()) and len(word) <= MAX_WORD:
        terms += [stem(hump) for hump in _CAMEL_PART.findall(word) if len(hump) > 1 and hump != word]
    return tuple(terms)


def token_terms(script: Script, token: str) -> Sequence[str]:
    if script is Script.SPACED:
        # Numbers seldom repeat, so they pass the cache by. They have no stems.
        if token[0] <= "9" and len(token) <= MAX_WORD and not token.strip(_NUMBER_CHARACTERS):
            return (token,) if token.isdigit() else (token, *_JOINERS.split(token))
        if token.isalnum() and len(token) <= MAX_WORD:
            return _word_terms(token)
        words = parts(token)
        terms = [] if words == [token] or len(token) > MAX_WORD else [token.casefold()]
        for word in words:
            terms += _word_terms(word[: MAX_WORD + 1])
        return terms
    if script is Script.HANGUL:
        # A stem of one syllable would otherwise be seen only as a pair with its particle.
        return [*pairs(token), token[0]]
    if script is Script.HAN_KANA and len(token) > 1:
        return pairs(token) + _HAN.findall(token)
    return pairs(token) or [token]


def chunk_terms(chunk: str) -> Sequence[str]:
    """The terms of a run of text without white space."""
    word = chunk.strip(".,:;()*`\"'")
    if word.isascii() and word.isalnum() and len(word) <= MAX_WORD:
        return _word_terms(word)
    return _short_chunk_terms(chunk) if len(chunk) <= 32 else _any_chunk_terms(chunk)


def _any_chunk_terms(chunk: str) -> tuple[str, ...]:
    return tuple(chain.from_iterable(starmap(token_terms, tokens(chunk))))


_short_chunk_terms = lru_cache(maxsize=1 << 15)(_any_chunk_terms)


def terms(text: str) -> list[str]:
    return [term for chunk in text.split() for term in chunk_terms(chunk)]
