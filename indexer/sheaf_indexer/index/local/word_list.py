"""A segment's vocabulary: its words in order, a line each.

To find those near a misspelt word, each word has 64 bits, one set for every pair of neighbouring letters in either
order. An edit spoils two pairs at most, so one pass over that array rules out all but a few words in a thousand.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

SUFFIX = ".wrd"
_MIXER = np.uint32(0x9E3779B1)


def encode(words: Iterable[str]) -> bytes:
    return "\n".join(sorted(words)).encode()


def decode(data: bytes) -> list[str]:
    return data.decode().split()


def _lines(text: str) -> tuple[NDArray[np.intp], NDArray[np.uint64]]:
    """Of a text that starts and ends with a line end: where each line end is, and each word's bits."""
    letters = np.frombuffer(text.encode("utf-32-le"), "<u4")
    squares = letters * letters * _MIXER
    slots = ((squares[1:] + squares[:-1] + letters[1:] * letters[:-1]) * _MIXER >> 26).astype(np.uint8)
    ends = np.flatnonzero(letters == ord("\n"))
    return ends, np.bitwise_or.reduceat(np.uint64(1) << slots, ends[:-1])


class WordList:
    def __init__(self, data: bytes) -> None:
        self._text = f"\n{data.decode()}\n"
        ends, bits = _lines(self._text)
        self._ends = ends.astype(np.uint32)
        lengths = np.diff(ends) - 1
        # Ordered by length, so that a search reads only the words that are about as long.
        self._by_length = np.argsort(lengths.astype(np.uint8), kind="stable").astype(np.uint32)
        self._bits = bits[self._by_length]
        self._first_of_length = np.cumsum([0, *np.bincount(lengths, minlength=256)]).tolist()

    def maybe_near(self, word: str, edits: int, start: str) -> list[str]:
        """All that begin with `start` and are within so many edits, and some that are not within them."""
        bits = _lines(f"\n{word}\n")[1][0]
        first, end = self._first_of_length[len(word) - edits], self._first_of_length[len(word) + edits + 1]
        shared = np.bitwise_count(self._bits[first:end] & bits)
        numbers = self._by_length[first + np.flatnonzero(shared >= int(bits).bit_count() - 2 * edits)]
        if start:
            starting = self._range(start)
            numbers = numbers[(numbers >= starting.start) & (numbers < starting.stop)]
        lines = zip(self._ends[numbers].tolist(), self._ends[numbers + 1].tolist(), strict=True)
        return [self._text[before + 1 : after] for before, after in lines]

    def around(self, starts: Sequence[str], ends: Sequence[str]) -> list[str]:
        text, found = self._text, []
        for numbers in map(self._range, starts):
            found += text[self._ends[numbers.start] : self._ends[numbers.stop]].split()
        for end in ends:
            at = -1
            while (at := text.find(end + "\n", at + 1)) >= 0:
                found.append(text[text.rfind("\n", 0, at) + 1 : at + len(end)])
        return found

    def _range(self, start: str) -> range:
        ends = self._ends.data

        def word(number: int) -> str:
            return self._text[ends[number] + 1 : ends[number + 1]]

        return range(
            *(bisect_left(range(len(ends) - 1), key, key=word) for key in (start, start + "\U0010ffff"))
        )


class LocalVocabulary:
    def __init__(self, lists: Sequence[WordList]) -> None:
        self._lists = lists

    def near(self, word: str, edits: int) -> set[str]:
        from rapidfuzz import process
        from rapidfuzz.distance import OSA

        start = word[0] if edits > 1 else ""
        maybe = [other for words in self._lists for other in words.maybe_near(word, edits, start)]
        found = process.extract(word, maybe, scorer=OSA.distance, score_cutoff=edits, limit=None)
        return {other for other, _, _ in found}

    def around(self, starts: Sequence[str], ends: Sequence[str]) -> set[str]:
        return {word for words in self._lists for word in words.around(starts, ends)}
