"""Works out how a file is encoded, or that it is not text."""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

from sheaf.errors import Reason, SheafError

_MARKS = (
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_SAMPLE_BYTES = 1 << 16
_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_BINARY_FORMATS = (b"%PDF-", b"PK\x03\x04", b"\x89PNG", b"\xff\xd8\xff")
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_WESTERN_SIGNS = frozenset("‘’‚“”„–—…•€£¥©®™°±§¶·×÷«»¿¡½¼¾²³µ\xa0")
# The two-byte codes of each encoding's everyday characters. Text read in the wrong one strays outside.
_EVERYDAY = {
    "cp949": ((0xA1A1, 0xA3FE), (0xA4A1, 0xA4D3), (0xB0A1, 0xC8FE)),
    "gb18030": ((0xA1A1, 0xA3FE), (0xB0A1, 0xD7FE)),
    "cp932": ((0x8140, 0x8396), (0x889F, 0x9872)),
    "euc_jp": ((0xA1A1, 0xA5FE), (0xB0A1, 0xCFD3)),
    "cp950": ((0xA140, 0xC67E),),
}
_LOW_TRAIL_BYTES = ("cp932", "cp950")


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    encoding: str
    warning: str = ""


def decode_as(content: bytes, encoding: str) -> str:
    return content.decode(encoding, "replace").lstrip("\ufeff")


def decode(content: bytes) -> Decoded:
    marked = next((encoding for mark, encoding in _MARKS if content.startswith(mark)), None)
    guess = None if marked else _unmarked_utf16(content[:_SAMPLE_BYTES])
    encoding = marked or guess or "utf-8"
    damaged = not _is_valid(content, encoding)
    if content.startswith(_BINARY_FORMATS) or _is_binary(decode_as(content[:_SAMPLE_BYTES], encoding)):
        raise SheafError(Reason.NOT_TEXT, "the content is binary, not text")
    if damaged and encoding == "utf-8" and not _is_mostly_utf8(content):
        guess = encoding = _legacy_encoding(content)
        damaged = not _is_valid(content, encoding)
    warnings = [f"not UTF-8, so read as {guess}, which is a guess"] if guess else []
    if damaged:
        warnings.append(f"some bytes are not valid {encoding} and read as U+FFFD")
        # Readers take "utf-8" to mean that the bytes need no decoding. This name reads the same.
        encoding = "utf-8-sig" if encoding == "utf-8" else encoding
    return Decoded(decode_as(content, encoding), encoding, "; ".join(warnings))


def _is_valid(content: bytes, encoding: str) -> bool:
    try:
        content.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _is_binary(sample: str) -> bool:
    """A stray NUL, as in a log, does not make a file binary."""
    if "\0" not in sample and "\ufffd" not in sample:
        return False
    return len(_CONTROL.findall(sample)) * 100 > max(len(sample), 100)


def _unmarked_utf16(sample: bytes) -> str | None:
    """In UTF-16, spaces and line ends put NULs on one side only, whatever the script."""
    if b"\0" not in sample or len(sample) % 2:
        return None
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    encoding = "utf-16-le" if odd > even else "utf-16-be"
    text = sample.decode(encoding, "replace")
    plain = sum(character.isascii() for character in text)
    lopsided = max(even, odd) >= 2 * min(even, odd)
    spaced = plain * 2 > len(text) or " " in text or "\n" in text
    readable = "".join(text[:-1].split()).replace("\u200d", "").isprintable() and "\ufffd" not in text[:-1]
    return encoding if lopsided and spaced and readable else None


def _is_mostly_utf8(content: bytes) -> bool:
    text = content.decode("utf-8", "replace")
    broken = text.count("\ufffd")
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return beyond_ascii - broken >= 2 * broken


def _legacy_encoding(content: bytes) -> str:
    first = next(re.finditer(rb"[\x80-\xff]", content)).start()
    sample = content[max(first - 16, 0) : first + _SAMPLE_BYTES]
    # On a line or two, charset-normalizer mistakes these encodings for each other.
    scores = {"cp1252": _western_score(sample)} | {name: _eastern_score(sample, name) for name in _EVERYDAY}
    best = max(scores, key=scores.__getitem__)
    if scores[best] >= 0.8:
        return best
    from charset_normalizer import from_bytes

    match = from_bytes(content).best()
    if match is None and scores[best] < 0.5:
        raise SheafError(Reason.NOT_TEXT, "the content is in no known text encoding; save it as UTF-8")
    return match.encoding if match else best


def _western_score(sample: bytes) -> float:
    text = sample.decode("cp1252", "replace")
    plausible = total = 0
    for match in _BEYOND_ASCII.finditer(text):
        run = match[0]
        around = text[max(match.start() - 1, 0) : match.start()] + text[match.end() : match.end() + 1]
        in_word = len(run) == 1 or any(map(str.isalpha, around))
        total += len(run)
        if len(run) <= 3:
            plausible += sum(c in _WESTERN_SIGNS or (in_word and c.isalpha()) for c in run)
    return plausible / max(total, 1)


def _eastern_score(sample: bytes, encoding: str) -> float:
    from charset_normalizer.constant import COMMON_CJK_CHARACTERS

    text = sample.decode(encoding, "replace")
    score, total = 0.0, 0
    for run in _BEYOND_ASCII.findall(text):
        total += len(run)
        for character in run:
            code = int.from_bytes(character.encode(encoding, "replace"))
            # A lone character that swallowed an ASCII letter is Western text misread.
            high_trail = code & 0xFF >= 0xA1 or (encoding in _LOW_TRAIL_BYTES and len(run) > 1)
            if high_trail and any(low <= code <= high for low, high in _EVERYDAY[encoding]):
                # Korean also reads as everyday Chinese, so Hangul and kana count as frequent.
                frequent = character in COMMON_CJK_CHARACTERS or not "\u4e00" <= character <= "\u9fff"
                score += 1.05 if frequent else 1.0
    return score / max(total, 1)
