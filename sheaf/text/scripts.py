"""Brings the variants of a script to one form, and takes attached words off Hebrew and Arabic ones."""

from __future__ import annotations

import re
import unicodedata
from functools import cache
from typing import Any

# Joiners and direction marks, and the vowel marks that Arabic and Hebrew are mostly written without.
_INVISIBLE = "\u00ad\u200b-\u200f\u2060\ufeff\u0640\u064b-\u065f\u0670\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7"
_ARABIC = dict(zip("أإآٱىیک", "ااااييك", strict=True))
_HAN = "\u3400-\u9fff"
_DIGITS = "\u0660-\u0669\u06f0-\u06f9\u0966-\u096f\u09e6-\u09ef\u0e50-\u0e59"
_VARIANTS = re.compile(f"[{_INVISIBLE}{''.join(_ARABIC)}{_HAN}{_DIGITS}]+")
# "And", "that", the prepositions and the article, in the order in which they can stand.
_ATTACHED = re.compile("(ו)?(כש|ש)?([בכלמ])?(ה)?(?<=.)|([وف])?(?:([بك])?(ال)|(لل))")
_SHORTEST_STEM = 3


@cache
def _to_simplified() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s").convert


class _Forms(dict[int, str]):
    """A table for `str.translate` that fills as characters are met. One at a time, so context changes none."""

    def __missing__(self, code: int) -> str:
        form = chr(code)
        if form.isdecimal():
            form = str(int(form))
        elif code >= ord(_HAN[0]) and form.isalpha():
            form = _to_simplified()(form)
        else:
            form = _ARABIC.get(form, "")
        self[code] = form
        return form


_forms = _Forms()


def normalised(text: str) -> str:
    if text.isascii():
        return text
    return _VARIANTS.sub(lambda run: run[0].translate(_forms), unicodedata.normalize("NFKC", text))


def without_attached(word: str) -> list[str]:
    """Each reading of `word`, since its first letters may as well be its own."""
    match = _ATTACHED.match(word)
    ends = {end for _, end in match.regs[1:]} if match else set()
    return [word[end:] for end in sorted(ends) if 0 < end <= len(word) - _SHORTEST_STEM]
