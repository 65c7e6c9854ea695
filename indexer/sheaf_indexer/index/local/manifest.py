"""A snapshot on disk. The manifest adds to Whoosh's table of contents a revision and checksums."""

from __future__ import annotations

import json
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from sheaf.text import analyzer
from sheaf_indexer.index.local import whoosh_codec
from sheaf_indexer.index.local.searcher import LocalSearcher, Part
from sheaf_indexer.index.local.segment import Segment
from sheaf_indexer.index.protocol import IndexDamagedError

_NAME = "manifest"
_VERSION = f"3 {analyzer.VERSION}"


def stamp(folder: Path) -> bytes:
    """Differs whenever the manifest does."""
    try:
        with (folder / _NAME).open("rb") as file:
            return file.readline()
    except OSError:
        return b""


def load(folder: Path, known: dict[str, Segment]) -> LocalSearcher:
    """Opens only the segments that are not `known`. Nothing is parsed before its checksum has passed."""
    try:
        checksum, _, text = (folder / _NAME).read_bytes().partition(b"\n")
        if checksum != b"%d" % zlib.crc32(text):
            raise IndexDamagedError("the manifest has the wrong checksum")
        manifest = json.loads(text)
        if manifest["version"] != _VERSION:
            raise IndexDamagedError("it was built by another version")
        parts = []
        for name, checksums, dead in manifest["segments"]:
            segment = known.get(name) or Segment.load(folder, name, checksums)
            live = np.ones(len(segment.ids), np.bool_)
            live[dead] = False
            parts.append(Part(segment, live))
    except OSError as error:
        raise IndexDamagedError(f"{error.filename}: {error.strerror}") from error
    return LocalSearcher(parts, manifest["revision"])


def save(folder: Path, searcher: LocalSearcher) -> None:
    """Nothing is flushed to the disk: what a power cut spoils fails its checksum and is rebuilt."""
    folder.mkdir(parents=True, exist_ok=True)
    present = {path.name for path in folder.iterdir()}
    needed = {_NAME}
    listed, contents = [], []
    for segment, live in searcher.parts:
        names = {segment.name + suffix for suffix in segment.checksums}
        if not (segment.saved and names <= present):
            segment.save(folder)
        needed |= names
        dead = np.flatnonzero(~live).tolist()
        dead_passages = np.flatnonzero(np.repeat(~live, segment.sizes)).tolist() if dead else []
        listed.append((segment.name, segment.checksums, dead))
        contents.append((segment.name, len(segment.lengths), segment.total_length, dead_passages))
    needed.add(whoosh_codec.write_table_of_contents(folder, searcher.revision % 2**31, contents))
    text = json.dumps({"version": _VERSION, "revision": searcher.revision, "segments": listed}).encode()
    fresh = folder / f"{_NAME}.new"
    fresh.write_bytes(b"%d\n%s" % (zlib.crc32(text), text))
    fresh.replace(folder / _NAME)
    for name in present - needed:
        with suppress(OSError):
            (folder / name).unlink()
