"""Tells by its name a file that nobody expects to be searched: a picture, a sound, a video or a font."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

_SUFFIXES = tuple(
    f".{suffix}"
    for suffix in """png jpg jpeg gif webp avif heic bmp tif tiff ico icns psd svg
    mp3 m4a wav ogg opus flac aac mp4 m4v mov mkv webm avi woff woff2 ttf otf eot""".split()  # noqa: SIM905
)


def is_media(path: str) -> bool:
    return path.lower().endswith(_SUFFIXES)


def counted_media(paths: Sequence[str]) -> str:
    suffixes = Counter(PurePosixPath(path).suffix.lower() for path in paths)
    listed = ", ".join(f"{count:,} {suffix}" for suffix, count in suffixes.most_common())
    return f"{len(paths):,} pictures and other media ({listed})"
