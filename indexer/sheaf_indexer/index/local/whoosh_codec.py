"""Reads and writes Whoosh 2.7.4 segments a whole posting list at a time.

Everything that depends on Whoosh's internals is here. A Whoosh document is a passage. A term has one
posting block, whose pickles are laid out at fixed offsets: stock Whoosh unpickles them as usual, while
this module writes and reads them as arrays and never unpickles a posting.
"""

from __future__ import annotations

import io
import pickle
import struct
import warnings
import zlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sheaf_indexer.index.local import term_dictionary
from sheaf_indexer.index.local.postings import Inverted

# Whoosh's source warns when it is first compiled.
warnings.filterwarnings("ignore", category=SyntaxWarning, module=".*whoosh")
warnings.filterwarnings("ignore", category=DeprecationWarning, module=".*whoosh")

FIELD = "body"
INDEX_NAME = "MAIN"
TERMS, POSTINGS = ".trm", ".pst"
# Sheaf's own, which Whoosh ignores.
DIRECTORY = ".dir"
_LENGTHS, _STORED = f"._{FIELD}_len.col", "._stored.col"

# A posting list as it is stored: the gaps between its ids, the last id, and its frequencies.
Postings = tuple[bytes, int, bytes]

_FIELD_NUMBER = b"\0\0"
_HASH_HEADER = b"HSH3\x01" + bytes(8)  # hash function 1 is CRC-32
_BUCKETS = 256
_SLOT = np.dtype([("hash", ">u4"), ("position", ">i8")])
_BUCKET = np.dtype([("position", ">i8"), ("slots", ">i4")])
_TERM_INFO = np.dtype(
    [
        *(("inlined", "u1"), ("weight", ">f4"), ("count", ">u4"), ("min_length", "u1"), ("max_length", "u1")),
        *(("max_weight", ">f4"), ("min_id", ">u4"), ("max_id", ">u4"), ("offset", ">i8"), ("size", ">i4")),
    ]
)
# A block is `info` = (count, last id, greatest weight, compression, least and greatest length), then
# (array(typecode, id deltas), weights as bytes, None).
_BLOCK_HEAD: tuple[tuple[str, str] | bytes, ...] = (
    *(b"W3Bl", ("size", ">i4")),
    *(b"(J", ("count", "<i4"), b"J", ("last", "<i4"), b"K", ("max_weight", "u1")),
    *(b"K\0K", ("min_length", "u1"), b"K", ("max_length", "u1"), b"t."),
    *(b"carray\narray\n\x8c\x01", ("typecode", "S1"), b"B", ("id_bytes", "<i4")),
)
_BLOCK_MIDDLE: tuple[tuple[str, str] | bytes, ...] = (b"\x86RB", ("count", "<i4"))
_BLOCK_TAIL = b"N\x87."


def _records(layout: Iterable[tuple[str, str] | bytes], rows: int, **values: Any) -> NDArray[np.uint8]:
    """A row of bytes for each term, from constant bytes and named columns."""
    parts = list(layout)
    dtype = [(f"_{n}", f"S{len(part)}") if isinstance(part, bytes) else part for n, part in enumerate(parts)]
    records = np.empty(rows, dtype)
    for (name, _), part in zip(dtype, parts, strict=True):
        records[name] = part if isinstance(part, bytes) else values[name]
    return records.view(np.uint8).reshape(rows, records.itemsize)


def _width(layout: Iterable[tuple[str, str] | bytes]) -> int:
    return sum(len(part) if isinstance(part, bytes) else np.dtype(part[1]).itemsize for part in layout)


_HEAD_BYTES, _MIDDLE_BYTES, _TAIL_BYTES = _width(_BLOCK_HEAD), _width(_BLOCK_MIDDLE), len(_BLOCK_TAIL)
_COUNT_AND_LAST = struct.Struct("<10xixi")
_NARROW_IDS, _WIDE_IDS = np.dtype("H"), np.dtype("I")


def id_type_for(passage_count: int) -> np.dtype[Any]:
    return _NARROW_IDS if passage_count <= 1 << 16 else _WIDE_IDS


def _interleaved(*columns: tuple[NDArray[Any], NDArray[np.int64] | int]) -> bytes:
    """Joins a piece of each column, row by row. A column is its bytes and the size of each piece."""
    rows = next(len(sizes) for _, sizes in columns if not isinstance(sizes, int))
    sizes = np.stack([np.broadcast_to(sizes, rows) for _, sizes in columns], axis=1)
    owners = np.repeat(np.tile(np.arange(len(columns), dtype=np.uint8), rows), sizes.ravel())
    joined = np.empty(len(owners), np.uint8)
    for number, (data, _) in enumerate(columns):
        joined[owners == number] = data.view(np.uint8).ravel()
    return joined.tobytes()


def _block_columns(counts: NDArray[np.int64], id_size: int) -> list[NDArray[np.int64] | int]:
    return [_HEAD_BYTES, counts * id_size, _MIDDLE_BYTES, counts, _TAIL_BYTES]


def encode_segment(inverted: Inverted) -> dict[str, bytes]:
    """A segment's files, by suffix."""
    from whoosh.util.numeric import byte_to_length

    scale = np.array([byte_to_length(byte) for byte in range(255)])
    length_bytes = np.searchsorted(scale, inverted.lengths).astype(np.uint8)
    postings, infos = _encode_postings(inverted, length_bytes)
    return {
        POSTINGS: postings,
        TERMS: _encode_terms(inverted.terms, infos),
        DIRECTORY: term_dictionary.encode(inverted.terms, infos["offset"], infos["size"]),
        _LENGTHS: length_bytes.tobytes(),
        # No passage has stored fields: a length of zero for each, and the lengths' typecode.
        _STORED: bytes(len(length_bytes)) + b"B",
    }


def _encode_postings(inverted: Inverted, length_bytes: NDArray[np.uint8]) -> tuple[bytes, NDArray[Any]]:
    ids, weights, starts = inverted.passages, inverted.frequencies, inverted.bounds[:-1]
    counts, rows = np.diff(inverted.bounds), len(inverted.terms)
    infos = np.zeros(rows, _TERM_INFO)
    if not rows:
        return b"", infos
    id_type = id_type_for(len(length_bytes))
    deltas = np.diff(ids, prepend=np.int32(0))
    deltas[starts] = ids[starts]
    widths = _block_columns(counts, id_type.itemsize)
    sizes = np.asarray(sum(widths))
    lengths = length_bytes[ids]
    shared = {
        "count": counts,
        "max_weight": np.maximum.reduceat(weights, starts),
        "min_length": np.minimum.reduceat(lengths, starts),
        "max_length": np.maximum.reduceat(lengths, starts),
    }
    last = ids[inverted.bounds[1:] - 1]
    totals = np.add.reduceat(weights, starts, dtype=np.float32)
    extent = {"offset": np.cumsum(sizes) - sizes, "size": sizes}
    for name, column in {**shared, **extent, "weight": totals, "min_id": ids[starts], "max_id": last}.items():
        infos[name] = column
    # A negative size marks a term's last block.
    head = {"size": 8 - sizes, "last": last, "typecode": id_type.char, "id_bytes": widths[1]}
    data = [
        _records(_BLOCK_HEAD, rows, **shared, **head),
        deltas.astype(id_type),
        _records(_BLOCK_MIDDLE, rows, count=counts),
        weights,
        _records([_BLOCK_TAIL], rows),
    ]
    return _interleaved(*zip(data, widths, strict=True)), infos


def _encode_terms(terms: list[bytes], infos: NDArray[Any]) -> bytes:
    """Whoosh's ordered hash file: records, hash tables, their directory, extras, the records' positions."""
    rows = len(terms)
    term_sizes = np.fromiter(map(len, terms), np.int64, rows)
    layout = (("key", ">i4"), ("value", ">i4"), ("field", ">u2"))
    heads = _records(layout, rows, key=term_sizes + len(_FIELD_NUMBER), value=_TERM_INFO.itemsize, field=0)
    names = np.frombuffer(b"".join(terms), np.uint8)
    records = _interleaved((heads, _width(layout)), (names, term_sizes), (infos, _TERM_INFO.itemsize))
    record_sizes = term_sizes + _width(layout) + _TERM_INFO.itemsize
    positions = np.cumsum(record_sizes) - record_sizes + len(_HASH_HEADER)
    hashes = np.fromiter(map(zlib.crc32, terms, [zlib.crc32(_FIELD_NUMBER)] * rows), np.int64, rows)
    slots, slot_counts = _hash_tables(hashes, positions)
    directory = np.empty(_BUCKETS, _BUCKET)
    directory["slots"] = slot_counts
    directory["position"] = (np.cumsum(slot_counts) - slot_counts) * _SLOT.itemsize
    directory["position"] += len(_HASH_HEADER) + len(records)
    extras = pickle.dumps({"fieldmap": {FIELD: 0}, "indextype": "I", "indexlen": rows}, 2)
    extras += positions.astype(">u4").tobytes()
    ending = struct.pack(">i", len(extras))
    return b"".join([_HASH_HEADER, records, slots.tobytes(), directory.tobytes(), extras, ending])


def _hash_tables(
    hashes: NDArray[np.int64], positions: NDArray[np.int64]
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Linear probing for all keys at once: in each round, one claimant gets each free slot."""
    buckets = hashes % _BUCKETS
    slot_counts = 2 * np.bincount(buckets, minlength=_BUCKETS)
    firsts, sizes = (np.cumsum(slot_counts) - slot_counts)[buckets], slot_counts[buckets]
    owners = np.full(2 * len(hashes), -1)
    waiting, probe = np.arange(len(hashes)), 0
    while len(waiting):
        wanted = firsts[waiting] + ((hashes[waiting] >> 8) + probe) % sizes[waiting]
        free = owners[wanted] < 0
        owners[wanted[free]] = waiting[free]
        waiting, probe = waiting[owners[wanted] != waiting], probe + 1
    slots = np.zeros(len(owners), _SLOT)
    taken = owners >= 0
    slots["hash"][taken], slots["position"][taken] = hashes[owners[taken]], positions[owners[taken]]
    return slots, slot_counts


def postings_in(block: bytes) -> Postings:
    count, last = _COUNT_AND_LAST.unpack_from(block)
    frequencies = -count - _TAIL_BYTES
    return block[_HEAD_BYTES : frequencies - _MIDDLE_BYTES], last, block[frequencies:-_TAIL_BYTES]


def with_more(
    postings: Postings | None, ids: NDArray[np.integer], frequencies: NDArray[np.uint8]
) -> Postings:
    """`ids` rise, and none of them is in `postings`."""
    if postings:
        ids = np.concatenate((_gaps(postings).cumsum(dtype=np.uint32), ids))
        order = ids.argsort(kind="stable")
        ids, frequencies = (
            ids[order],
            np.concatenate((np.frombuffer(postings[2], np.uint8), frequencies))[order],
        )
    gaps = ids.astype(id_type_for(ids.item(-1) + 1))
    gaps[1:] -= gaps[:-1].copy()
    return gaps.tobytes(), ids.item(-1), frequencies.tobytes()


def _gaps(postings: Postings) -> NDArray[np.unsignedinteger]:
    gaps, _, frequencies = postings
    return np.frombuffer(
        gaps, _NARROW_IDS if len(gaps) == _NARROW_IDS.itemsize * len(frequencies) else _WIDE_IDS
    )


def joined_postings(
    bases: Sequence[int], terms: Iterable[Sequence[Postings | None]]
) -> tuple[NDArray[np.intp], NDArray[np.float32], list[int]]:
    """From each segment's first id and each term's postings in it: the ids and frequencies, and each term's end.

    All terms are decoded at once, since a call to NumPy costs as much as a thousand postings do.
    """
    found, starts, jumps, ends = [], [], [], []
    start = reached = 0
    for by_segment in terms:
        for base, postings in zip(bases, by_segment, strict=True):
            if postings:
                found.append(postings)
                starts.append(start)
                jumps.append(base - reached)
                start, reached = start + len(postings[2]), base + postings[1]
        ends.append(start)
    gaps, _, frequencies = zip(*found, strict=True) if found else ((), (), ())
    if len(joined := b"".join(gaps)) == start * _NARROW_IDS.itemsize:
        ids = np.frombuffer(joined, _NARROW_IDS).astype(np.intp)
    else:
        ids = np.concatenate(list(map(_gaps, found)), dtype=np.intp)
    if start:
        ids[np.array(starts)] += jumps
    return ids.cumsum(out=ids), np.frombuffer(b"".join(frequencies), np.uint8).astype(np.float32), ends


def decode_segment(
    terms: bytes, postings: bytes, lengths: NDArray[np.int32], sizes: NDArray[np.int32]
) -> Inverted:
    """The inverse of `encode_segment`, for merging."""
    (extras_size,) = struct.unpack(">i", terms[-4:])
    rows = pickle.load(io.BytesIO(terms[-4 - extras_size :]))["indexlen"]
    data = np.frombuffer(terms, np.uint8)
    positions = np.frombuffer(terms, ">u4", rows, len(terms) - 4 - 4 * rows).astype(np.int64)

    def integers(offsets: NDArray[np.int64]) -> Any:
        return data[offsets[:, None] + np.arange(4)].view(">i4").ravel().astype(np.int64)

    key_ends = positions + 8 + integers(positions)
    names = [
        terms[start:end] for start, end in zip((positions + 10).tolist(), key_ends.tolist(), strict=True)
    ]
    counts = integers(key_ends + 5)
    id_type = id_type_for(len(lengths))
    widths = np.stack([np.broadcast_to(w, rows) for w in _block_columns(counts, id_type.itemsize)], axis=1)
    owners = np.repeat(np.tile(np.arange(5, dtype=np.uint8), rows), widths.ravel())
    blocks = np.frombuffer(postings, np.uint8)
    running = np.append(0, blocks[owners == 1].view(id_type).cumsum(dtype=np.int64))
    bounds = np.append(0, np.cumsum(counts))
    ids = (running[1:] - np.repeat(running[bounds[:-1]], counts)).astype(np.int32)
    return Inverted(names, bounds, ids, blocks[owners == 3], lengths, sizes)


@cache
def _schema() -> Any:
    from whoosh import analysis, fields, formats

    body = fields.FieldType(formats.Existence(), analysis.SpaceSeparatedTokenizer(), scorable=True)
    return fields.Schema(**{FIELD: body})


def write_table_of_contents(
    folder: Path, generation: int, segments: Iterable[tuple[str, int, int, list[int]]]
) -> str:
    """Each segment is its name, its passages, their total length and the deleted ones. Returns the file's name."""
    from whoosh.codec.whoosh3 import W3Codec, W3Segment
    from whoosh.filedb.filestore import FileStorage
    from whoosh.index import TOC

    listed = []
    for name, passage_count, total_length, deleted in segments:
        segment = W3Segment(
            W3Codec(), INDEX_NAME, passage_count, name.partition("_")[2], set(deleted) or None
        )
        segment._fieldlengths = {FIELD: total_length}
        listed.append(segment)
    file_name: str = TOC._filename(INDEX_NAME, generation)
    (folder / file_name).unlink(missing_ok=True)
    TOC(_schema(), listed, generation).write(FileStorage(str(folder)), INDEX_NAME)
    return file_name
