"""Turns a file's bytes into text."""

from __future__ import annotations

from dataclasses import dataclass

from sheaf.text.binary import check_is_text

# These name a byte order mark, so they are no guess.
_MARKED = ("utf-8-sig", "utf-16", "utf-32")


@dataclass(frozen=True, slots=True)
class Decoded:
    text: str
    encoding: str
    warning: str = ""


def decode_as(content: bytes, encoding: str) -> str:
    return content.decode(encoding, "replace").lstrip("\ufeff")


def decode(content: bytes) -> Decoded:
    # Imported late, because a command that parses nothing must start quickly.
    import chardet

    check_is_text(content)
    detected = chardet.detect(
        content,
        max_bytes=len(content) + 1,
        # These eras hold EBCDIC, UTF-7 and HZ, for which plain ASCII can be mistaken.
        encoding_era=~(chardet.EncodingEra.MAINFRAME | chardet.EncodingEra.LEGACY_REGIONAL),
        # cp864 has no ASCII `%`.
        exclude_encodings=["cp864"],
        prefer_superset=True,
        compat_names=False,
    )
    # chardet names no encoding for what it calls binary, such as a coloured log.
    return _described(content, detected["encoding"] or "utf-8")


def _described(content: bytes, encoding: str) -> Decoded:
    problems = []
    try:
        text = content.decode(encoding).lstrip("\ufeff")
    except UnicodeDecodeError:
        text = decode_as(content, encoding)
        problems.append(f"some bytes are not valid {encoding} and read as U+FFFD")
    # Readers take "utf-8" to mean that the bytes need no decoding, whatever name chardet has for ASCII.
    if text.encode() == content:
        return Decoded(text, "utf-8")
    if encoding == "utf-8":
        encoding = "utf-8-sig"  # reads the same
    if encoding not in _MARKED:
        problems.insert(0, f"not UTF-8, so read as {encoding}, which is a guess")
    advice = "; check the text in an editor, and save it as UTF-8" if problems else ""
    return Decoded(text, encoding, "; ".join(problems) + advice)
