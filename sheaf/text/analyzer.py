"""Turns text into index terms.

Terms never span white space, so a text's terms are those of its chunks (`text.split()`), and
chunks repeat enough for a cache to do most of the work.
"""

from __future__ import annotations

import json
import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from enum import IntEnum, auto
from functools import lru_cache
from itertools import chain, filterfalse, pairwise, repeat, starmap

import regex
import Stemmer

from sheaf.text.scripts import normalised, without_attached
from sheaf.text.strings import caseless

# An index built under another value is rebuilt. Raise the number when any text's terms change.
VERSION = f"2 snowball-{Stemmer.version()}"

MAX_WORD = 64
# Marks a term that stands for the start of a word. It joins inflections that no stemmer here knows.
PREFIX_MARK = "*"
_PREFIX_LENGTH = 5
_AFFIX_LENGTH = 3
_RUNS_AT_ONCE = 500


class Script(IntEnum):
    SPACED = auto()
    HANGUL = auto()
    HAN_KANA = auto()
    THAI = auto()  # with Lao, Khmer and Myanmar
    SYMBOL = auto()


# Looking up a member of an enum takes longer than most of a word's analysis.
_SPACED = Script.SPACED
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
_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_HANGUL}{_HAN_KANA}{_THAI}]]"
_VOCABULARY_WORD = regex.compile(rf"(?<!{_LETTER}|\d){_LETTER}{{3,40}}+(?!{_LETTER}|\d)", regex.V1)
_ASCII_WORDS = bytes(ord(chr(b).lower()) if chr(b).isalnum() and b < 128 else ord(" ") for b in range(256))
_SCRIPT_OF_GROUP = dict(enumerate(Script, 1))
_JOINERS = re.compile(r"[-_.+#]+")
_PART = re.compile(r"[^-_.+#]+")
_NUMBER_CHARACTERS = "0123456789-_."
_CAMEL_PART = regex.compile(r"\p{Lu}+(?!\p{Ll})|\p{Lu}?\p{Ll}+|\p{N}+")
_SYLLABLES = re.compile("[가-힣]+")
_VERSION = re.compile(r"[vV](\d+(?:\.\d+)+)")
# In threes, or as in India. A longer run of digits and commas is a row of a table.
_GROUPED_NUMBER = re.compile(
    r"(?<![\d.])(?<!\d,)(\d{1,3}(?:(?:,\d\d)*(?:,\d{3})+|(?:\.\d{3})+|(?:['’]\d{3})+))(?:[.,](\d\d?))?(?![.,]?\d)"
)
_DIGIT_GROUP = re.compile(r"[,.'’]\d\d")
# None of these can be the first or the last character of a token.
_AROUND_A_WORD = ".,:;()*`\"'[]{}<>!?|=/&-_~@$%"
_JSON_ESCAPES = re.compile(r"(?:\\u[0-9a-fA-F]{4}|\\[nrt])+")
_ACCENT = re.compile("[\u0300-\u036f]")
_UNACCENTED = str.maketrans("łøđ", "lod")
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


def tokens(text: str) -> Iterator[tuple[Script, str]]:
    """Words and identifiers, and runs of the scripts that are written without spaces."""
    if text.isascii():
        return zip(repeat(_SPACED), _ASCII_TOKEN.findall(text))
    return ((_SCRIPT_OF_GROUP[match.lastindex or 1], match[0]) for match in _TOKEN.finditer(normalised(text)))


def parts(token: str) -> list[str]:
    """The plain words of an identifier such as `load_user_prefs`, `OPS-731` or `C++`."""
    return [token] if token.isalnum() else _PART.findall(token)


def stem(word: str) -> str:
    return _stemmers.stem(caseless(word)[:MAX_WORD])


def unaccented(word: str) -> str:
    bare = _ACCENT.sub("", unicodedata.normalize("NFD", word)).translate(_UNACCENTED)
    return unicodedata.normalize("NFC", bare)


def pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


def is_han(character: str) -> bool:
    return _HAN.match(character) is not None


@lru_cache(maxsize=1 << 15)
def _word_terms(word: str) -> tuple[str, ...]:
    lower = caseless(word)[:MAX_WORD]
    terms = [_stemmers.stem(lower)]
    if not lower.isascii():
        bare = unaccented(lower)
        if bare and bare != lower:
            terms.append(_stemmers.stem(bare))
            lower = bare
        terms += dict.fromkeys(term for term in map(stem, without_attached(lower)) if term != terms[0])
    if len(lower) >= _PREFIX_LENGTH and (lower.isalpha() or not lower.isascii()):
        terms.append(lower[:_PREFIX_LENGTH] + PREFIX_MARK)
    if not (word.islower() or word.isupper() or word.istitle()) and len(word) <= MAX_WORD:
        terms += [stem(hump) for hump in _CAMEL_PART.findall(word) if len(hump) > 1 and hump != word]
    return tuple(terms)


def token_terms(script: Script, token: str) -> Sequence[str]:
    if script is _SPACED:
        # Numbers seldom repeat, so they pass the cache by. They have no stems.
        if token[0] <= "9" and len(token) <= MAX_WORD and not token.strip(_NUMBER_CHARACTERS):
            return (token,) if token.isdigit() else (token, *_JOINERS.split(token))
        if token.isalnum() and len(token) <= MAX_WORD:
            return _word_terms(token)
        words = parts(token)
        terms = [] if words == [token] or len(token) > MAX_WORD else [caseless(token)]
        for word in words:
            terms += _word_terms(word[: MAX_WORD + 1])
        if token[0] in "vV" and (version := _VERSION.fullmatch(token)):
            terms.append(version[1])
        elif (
            len(words) == 2 and token.replace("-", "", 1).isalpha() and min(map(len, words)) <= _AFFIX_LENGTH
        ):
            terms.append(stem("".join(words)))  # e-mail, log-in
        return terms
    if script is Script.HANGUL:
        # A stem of one syllable would otherwise be seen only as a pair with its particle.
        return [*pairs(token), token[0]]
    if script is Script.HAN_KANA and len(token) > 1:
        return pairs(token) + _HAN.findall(token)
    return pairs(token) or [token]


def chunk_terms(chunk: str) -> Sequence[str]:
    """The terms of a run of text without white space."""
    word = chunk.strip(_AROUND_A_WORD)
    if word.isascii() and word.isalnum() and len(word) <= MAX_WORD:
        return _word_terms(word)
    if word.isalpha() and _SYLLABLES.fullmatch(word):
        return token_terms(Script.HANGUL, word)
    return _short_chunk_terms(chunk) if len(chunk) <= 32 else _any_chunk_terms(chunk)


def _any_chunk_terms(chunk: str) -> tuple[str, ...]:
    found: list[str] = []
    if chunk.isascii():
        for token in _ASCII_TOKEN.findall(chunk):
            found += (
                _word_terms(token)
                if token.isalpha() and len(token) <= MAX_WORD
                else token_terms(_SPACED, token)
            )
    else:
        for script, token in tokens(chunk):
            found += token_terms(script, token)
    found += plain_numbers(chunk)
    if "\\" in chunk and (read := unescaped(chunk)) != chunk:
        # Both readings are kept, since `C:\new` only looks like an escape.
        written = set(found)
        found += [term for term in chain(*starmap(token_terms, tokens(read))) if term not in written]
    return tuple(found)


def plain_numbers(text: str) -> list[str]:
    """The numbers that are written in groups, such as 12,500, without their separators."""
    if not _DIGIT_GROUP.search(text):
        return []
    found = []
    for grouped, fraction in _GROUPED_NUMBER.findall(text):
        found.append(whole := "".join(filter(str.isdigit, grouped))[:MAX_WORD])
        found += [f"{whole}.{fraction}"] * bool(fraction)
    return found


def unescaped(text: str) -> str:
    """With JSON's escapes read. Half of a surrogate pair is no letter, so it reaches no term."""
    return _JSON_ESCAPES.sub(lambda run: json.loads(f'"{run[0]}"'), text)


_short_chunk_terms = lru_cache(maxsize=1 << 15)(_any_chunk_terms)


def terms(text: str) -> list[str]:
    return [term for chunk in text.split() for term in chunk_terms(chunk)]


def words(chunks: Sequence[str]) -> set[str]:
    """The words of these runs of text, as a collection's vocabulary holds them: in lower case, and letters only."""
    found: set[str] = set()
    # A table of figures has a million distinct runs of digits, which must not all be in memory at once.
    for start in range(0, len(chunks), _RUNS_AT_ONCE):
        some = chunks[start : start + _RUNS_AT_ONCE]
        plain, other = (" ".join(kept(str.isascii, some)) for kept in (filter, filterfalse))
        found.update(filter(str.isalpha, plain.encode().translate(_ASCII_WORDS).decode().split()))
        found.update(_VOCABULARY_WORD.findall(caseless(normalised(other))))
    return {word for word in found if 3 <= len(word) <= 40}


def is_word(token: str) -> bool:
    """Whether a vocabulary could hold it."""
    return _VOCABULARY_WORD.fullmatch(token) is not None
