"""Whether a file is text at all. chardet is not asked, because it calls a coloured log binary."""

from __future__ import annotations

import codecs
import re

from sheaf.errors import Reason, SheafError

_SAMPLE_BYTES = 1 << 16
_FORMATS = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff")
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")


def check_is_text(content: bytes) -> None:
    form = _form(content[:_SAMPLE_BYTES])
    sample = content[:_SAMPLE_BYTES].decode(form, "replace")
    suspect = "\0" in sample or "\ufffd" in sample
    # A stray NUL, as in a log, does not make a file binary.
    crowded = suspect and len(_CONTROL.findall(sample)) * 100 > max(len(sample), 100)
    if crowded or content.startswith(_FORMATS):
        raise SheafError(Reason.NOT_TEXT, "the content is binary, not text")


def _form(sample: bytes) -> str:
    """The NULs in UTF-16 and UTF-32 are halves of characters, and must not be counted as control bytes."""
    if sample.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if b"\0" not in sample or len(sample) % 2 or sample.startswith(codecs.BOM_UTF8):
        return "utf-8"
    # Spaces and line ends put NULs on one side only, whatever the script.
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    form = "utf-16-le" if odd > even else "utf-16-be"
    text = sample.decode(form, "replace")
    plain = sum(character.isascii() for character in text)
    lopsided = max(even, odd) >= 2 * min(even, odd)
    spaced = plain * 2 > len(text) or " " in text or "\n" in text
    readable = "".join(text[:-1].split()).replace("\u200d", "").isprintable() and "\ufffd" not in text[:-1]
    return form if lopsided and spaced and readable else "utf-8"
