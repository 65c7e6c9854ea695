"""One immutable segment: Whoosh's files, and a table of the entries that its passages belong to."""

from __future__ import annotations

import os
import secrets
import struct
import weakref
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sheaf.batches import batches
from sheaf.text import analyzer
from sheaf_indexer.index.local import hashed_postings, postings, term_dictionary, whoosh_codec, word_list
from sheaf_indexer.index.local.term_dictionary import TermDictionary
from sheaf_indexer.index.local.whoosh_codec import DIRECTORY, POSTINGS, TERMS
from sheaf_indexer.index.protocol import Entry, EntryKey, IndexDamagedError

_ENTRIES, _HASHED, _WORDS = ".ent", hashed_postings.SUFFIX, word_list.SUFFIX
# These are in memory whatever their size, so they need no descriptor.
_ALWAYS_READ = {_ENTRIES, DIRECTORY, _WORDS}
_SEGMENT_CHARS = 6 << 20
_HELD_IN_MEMORY_BYTES = 64 << 10
_CHECKED_AT_ONCE_BYTES = 1 << 18


@dataclass(frozen=True, slots=True)
class PendingSegment:
    """A segment's postings, built before its entries have ids."""

    files: dict[str, bytes]
    lengths: NDArray[np.int32]
    sizes: NDArray[np.int32]


# A pending segment, and the fingerprints of its entries in order.
PendingBatch = tuple[list[bytes], PendingSegment]


def build_pending(entries: Iterable[Entry]) -> Iterator[PendingBatch]:
    for batch in batches(entries, lambda entry: sum(map(len, entry.passages)), _SEGMENT_CHARS):
        yield [entry.fingerprint for entry in batch], _built(batch)


def _built(entries: list[Entry]) -> PendingSegment:
    passages = [passage for entry in entries for passage in entry.passages]
    numeric, hashed = hashed_postings.numeric(passages), b""
    numeric_texts = [passages[number] for number in numeric]
    if numeric:
        hashed, lengths = hashed_postings.invert(passages, numeric)
        for number in numeric:
            passages[number] = ""
        rest = iter(passages)
        entries = [entry._replace(passages=list(islice(rest, len(entry.passages)))) for entry in entries]
    inverted, chunks = postings.invert(entries)
    if numeric:
        inverted.lengths[numeric] = lengths
    return _encoded(inverted, hashed, analyzer.words(chunks + numeric_texts) if entries[0].adds_words else ())


def merged_pending(parts: Sequence[tuple[PendingSegment, NDArray[np.bool_]]]) -> PendingSegment:
    decode = whoosh_codec.decode_segment
    inverted = postings.merge(
        [(decode(d.files[TERMS], d.files[POSTINGS], d.lengths, d.sizes), live) for d, live in parts]
    )
    hashed = hashed_postings.merge(
        [(d.files.get(_HASHED, b""), np.repeat(live, d.sizes)) for d, live in parts]
    )
    words = {word for d, _ in parts for word in word_list.decode(d.files.get(_WORDS, b""))}
    if not all(live.all() for _, live in parts):
        words = _still_held(words, inverted, hashed)
    return _encoded(inverted, hashed, words)


def _still_held(words: set[str], inverted: postings.Inverted, hashed: bytes) -> set[str]:
    """A word goes with the last entry that has its stem."""
    terms, reader = set(inverted.terms), hashed and hashed_postings.Reader(_InMemory(hashed).read)

    def is_held(term: str) -> bool:
        return term.encode() in terms or bool(reader and len(reader.postings(term_dictionary.key_of(term))))

    return {word for word in words if is_held(analyzer.stem(word))}


def _encoded(inverted: postings.Inverted, hashed: bytes, words: Iterable[str]) -> PendingSegment:
    optional = {_HASHED: hashed, _WORDS: word_list.encode(words)}
    files = whoosh_codec.encode_segment(inverted) | {
        suffix: data for suffix, data in optional.items() if data
    }
    return PendingSegment(files, inverted.lengths, inverted.sizes)


class _InMemory:
    def __init__(self, data: bytes) -> None:
        self._data, self.size = data, len(data)

    def read(self, offset: int, size: int) -> bytes:
        return self._data[offset : offset + size]

    def check(self) -> None:
        pass


class _OnDisk:
    """Stays readable after a merge deletes the file. Not mapped, since a truncated map kills the process."""

    def __init__(self, path: Path) -> None:
        self._descriptor = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        status = os.fstat(self._descriptor)
        self.size, self._written = status.st_size, status.st_mtime_ns

    def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)

    def check(self) -> None:
        status = os.fstat(self._descriptor)
        if (status.st_size, status.st_mtime_ns) != (self.size, self._written):
            raise IndexDamagedError("a segment's file was changed")


def _opened(path: Path, checksum: int | None = None) -> _InMemory | _OnDisk:
    file = _OnDisk(path)
    if checksum is not None:
        found = 0
        for offset in range(0, file.size, _CHECKED_AT_ONCE_BYTES):
            found = zlib.crc32(file.read(offset, _CHECKED_AT_ONCE_BYTES), found)
        if found != checksum:
            raise IndexDamagedError(f"{path.name} has the wrong checksum")
    if file.size > _HELD_IN_MEMORY_BYTES and path.suffix not in _ALWAYS_READ:
        return file
    return _InMemory(file.read(0, file.size))


class Segment:
    def __init__(self, name: str, files: dict[str, _InMemory | _OnDisk], checksums: dict[str, int]) -> None:
        self.name, self.checksums = name, checksums
        self.saved = False
        self._files = files
        self._read_entries(files[_ENTRIES])
        self._directory = TermDictionary(files[DIRECTORY].read(0, files[DIRECTORY].size))
        self.size = sum(file.size for file in files.values())
        self._open_hashed()

    @classmethod
    def of(cls, pending: PendingSegment, entry_keys: Sequence[EntryKey]) -> Segment:
        """A segment in memory. It is searchable before it is saved, and even if the disk is full."""
        columns = [
            [entry_key.id for entry_key in entry_keys],
            [entry_key.time for entry_key in entry_keys],
            pending.sizes,
        ]
        entries = (
            struct.pack("<II", len(entry_keys), len(pending.lengths)) + np.array(columns, "<i8").tobytes()
        )
        entries += pending.lengths.astype("<i4").tobytes() + b"\0".join(
            entry_key.key for entry_key in entry_keys
        )
        files = {**pending.files, _ENTRIES: entries}
        name = f"{whoosh_codec.INDEX_NAME}_{secrets.token_hex(8)}"
        checksums = {suffix: zlib.crc32(data) for suffix, data in files.items()}
        return cls(name, {suffix: _InMemory(data) for suffix, data in files.items()}, checksums)

    @classmethod
    def load(cls, folder: Path, name: str, checksums: dict[str, int]) -> Segment:
        files = {suffix: _opened(folder / (name + suffix), crc) for suffix, crc in checksums.items()}
        segment = cls(name, files, checksums)
        segment.saved = True
        return segment

    def save(self, folder: Path) -> None:
        for suffix, file in self._files.items():
            (folder / (self.name + suffix)).write_bytes(file.read(0, file.size))
        large = {suffix for suffix, file in self._files.items() if file.size > _HELD_IN_MEMORY_BYTES}
        self._files = self._files | {s: _opened(folder / (self.name + s)) for s in large - _ALWAYS_READ}
        self._open_hashed()
        self.saved = True

    def postings(self, keys: Sequence[int]) -> list[whoosh_codec.Postings | None]:
        file = self._files[POSTINGS]
        blocks = [extent and file.read(*extent) for extent in self._directory.extents(keys)]
        # Afterwards, since a file may be damaged while it is read.
        if blocks.count(None) < len(blocks):
            file.check()
        found = [whoosh_codec.postings_in(block) if block else None for block in blocks]
        if self._hashed:
            self._files[_HASHED].check()
            for number, key in enumerate(keys):
                if len(hashed := self._hashed.postings(key)):
                    found[number] = whoosh_codec.with_more(
                        found[number], hashed["passage"], hashed["frequency"]
                    )
        return found

    @cached_property
    def words(self) -> word_list.WordList | None:
        file = self._files.get(_WORDS)
        return word_list.WordList(file.read(0, file.size)) if file else None

    def check(self) -> None:
        self._files[POSTINGS].check()
        if self._hashed:
            self._files[_HASHED].check()

    def as_pending(self) -> PendingSegment:
        files = {
            suffix: file.read(0, file.size)
            for suffix, file in self._files.items()
            if suffix in (TERMS, POSTINGS, _HASHED, _WORDS)
        }
        if any(zlib.crc32(data) != self.checksums[suffix] for suffix, data in files.items()):
            raise IndexDamagedError(f"{self.name} has the wrong checksum")
        return PendingSegment(files, self.lengths, self.sizes)

    def entry_keys(self, rows: NDArray[np.bool_]) -> list[EntryKey]:
        ids, times = self.ids.tolist(), self.times.tolist()
        return [EntryKey(ids[row], self.keys[row], times[row], b"") for row in np.flatnonzero(rows).tolist()]

    def _open_hashed(self) -> None:
        self._hashed = hashed_postings.Reader(self._files[_HASHED].read) if _HASHED in self._files else None

    def _read_entries(self, file: _InMemory | _OnDisk) -> None:
        data = file.read(0, file.size)
        count, passage_count = struct.unpack_from("<II", data)
        self.ids, self.times, sizes = np.frombuffer(data, "<i8", 3 * count, 8).reshape(3, count)
        self.sizes = sizes.astype(np.int32)
        self.lengths = np.frombuffer(data, "<i4", passage_count, 8 + 24 * count)
        self.total_length = int(self.lengths.sum())
        self.keys = data[8 + 24 * count + 4 * passage_count :].split(b"\0")
