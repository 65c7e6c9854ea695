"""How long each list and string of a request may be, and a check that runs before the request is parsed.

Parsing can take thirty times a request's size in memory. So the check walks protobuf's wire format, where it
needs to keep nothing, and stops at the first limit that is passed.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from sheaf.contract.arguments import MAX_COLLECTION_BYTES, MAX_PATH_BYTES, MAX_QUERY_CHARS, MAX_REQUEST_BYTES
from sheaf.errors import Reason, SheafError

MAX_VALUES = 500_000
MAX_EVENT_BYTES = 1 << 20
# Of an event's pictures and other files: 20 MiB in base64, with room for their prefixes.
MAX_MEDIA_CHARS = (20 << 20) * 4 // 3 + (16 << 10)
MAX_NAME_BYTES = 256
MAX_FACT_BYTES = 4096
MAX_WRITE_PATHS_BYTES = 768 << 10
_FILTER_BYTES = 64 << 10


class Limit(NamedTuple):
    # Of a string or a message, or of each in a list.
    bytes: int = MAX_REQUEST_BYTES
    items: int = 0
    # Where the stated limit is a finer one, which is checked after parsing.
    stated: str = ""
    reason: Reason = Reason.LIMIT_EXCEEDED


_NAME = Limit(MAX_NAME_BYTES)
_PATH = Limit(MAX_PATH_BYTES + len(".//"), stated=f"{MAX_PATH_BYTES:,} bytes", reason=Reason.INVALID_PATH)
_QUERY = Limit(3 * MAX_QUERY_CHARS, stated=f"{MAX_QUERY_CHARS:,} characters")

# By the field's name, or by its message's too where that differs. A map's keys and values share its limit.
LIMITS = {
    "collection": Limit(MAX_COLLECTION_BYTES),
    **dict.fromkeys(("path", "memory_path", "path_prefix"), _PATH),
    **dict.fromkeys(("topic", "query"), _QUERY),
    **dict.fromkeys(("cursor", "continuation_token"), Limit(4096)),
    **dict.fromkeys(
        ("tokenizer", "session_id", "event_id", "wake_id", "tool_call_id", "id", "name", "role"), _NAME
    ),
    **dict.fromkeys(("user_id", "source_session_id", "PutFactRequest.key", "DeleteFactRequest.key"), _NAME),
    "PutFactRequest.text": Limit(MAX_FACT_BYTES),
    # They are packed, in up to ten bytes each, so they are counted after parsing.
    "sequences": Limit(10 * 1000, items=1000, stated="1,000 items"),
    "filter": Limit(_FILTER_BYTES),
    **dict.fromkeys(("tags", "any_tags", "fields"), Limit(_FILTER_BYTES, items=100)),
    "Filter.paths": Limit(MAX_PATH_BYTES, items=100),
    "history": Limit(items=10_000),
    **dict.fromkeys(("roles", "sources"), Limit(MAX_NAME_BYTES, items=100)),
    "events": Limit(items=1000),
    **dict.fromkeys(("Event.content", "provider_json", "arguments"), Limit(MAX_EVENT_BYTES)),
    "raw_json": Limit(MAX_EVENT_BYTES + MAX_MEDIA_CHARS, stated="1 MiB, and 20 MiB of pictures"),
    "metadata": Limit(MAX_EVENT_BYTES + 16, items=10_000, stated="1 MiB"),
    "tool_calls": Limit(items=128),
    **dict.fromkeys(("writes", "files"), Limit(items=10_000)),
    # A write's own path and size are judged in its result, so that one bad document does not fail the rest.
    "DocumentWrite.path": Limit(MAX_WRITE_PATHS_BYTES),
    "DocumentWrite.content": Limit(),
    "DocumentWrite.metadata": Limit(items=10_000),
    **dict.fromkeys(("stamp", "skip_reason", "Piece.sha256"), _NAME),
    **dict.fromkeys(("folder", "skip_message"), Limit(16 << 10)),
}


def limit_of(field: Any) -> Limit | None:
    return LIMITS.get(f"{field.containing_type.name}.{field.name}") or LIMITS.get(field.name)


def check_count(field: Any, count: int) -> None:
    if (limit := limit_of(field)) and count > limit.items:
        problem = f"{field.name} may have {limit.items:,} items; nothing was done. Send fewer at a time"
        raise SheafError(Reason.LIMIT_EXCEEDED, problem)


def too_many_values() -> SheafError:
    return SheafError(Reason.LIMIT_EXCEEDED, f"a request may hold {MAX_VALUES:,} values in all; send several")


def check_encoded(descriptor: Any, payload: bytes) -> None:
    with suppress(IndexError):  # it is cut short, which the parser will say
        _Walk(payload).message(descriptor, 0, len(payload), "", {})


_VARINT, _LENGTH_PREFIXED = 0, 2
_FIXED_BYTES = {1: 8, 5: 4}


@cache
def _fields(descriptor: Any) -> dict[int, tuple[Any, Limit, Any]]:
    """By number: the field, its limit, and its message type."""
    if descriptor.GetOptions().map_entry:
        return {}
    return {f.number: (f, limit_of(f) or Limit(), f.message_type) for f in descriptor.fields}


class _Walk:
    def __init__(self, payload: bytes) -> None:
        self._payload, self._values = payload, 0

    def message(self, descriptor: Any, at: int, end: int, prefix: str, counts: dict[Any, int]) -> None:
        """`counts` is shared by the repeats of a single message, since protobuf merges those."""
        fields = _fields(descriptor)
        while at < end:
            self._values += 1
            if self._values > MAX_VALUES:
                raise too_many_values()
            tag, at = self._varint(at)
            kind, size = tag & 7, 0
            if kind in (_VARINT, _LENGTH_PREFIXED):
                number, at = self._varint(at)
                size = number if kind == _LENGTH_PREFIXED else 0
            start, at = at, at + size + _FIXED_BYTES.get(kind, 0)
            if at > end:
                raise IndexError
            if tag >> 3 not in fields:
                continue
            field, limit, inner = fields[tag >> 3]
            if limit.items:
                # A packed list of enums has a byte for each.
                counts[field] = count = counts.get(field, 0) + (max(size, 1) if field.enum_type else 1)
                if count > limit.items:
                    check_count(field, count)
            elif inner:
                size = counts[field] = counts.get(field, 0) + size
            if size > limit.bytes:
                stated = limit.stated or f"{limit.bytes:,} bytes"
                raise SheafError(limit.reason, f"{prefix}{field.name} is longer than {stated}; shorten it")
            if inner and start < at:
                if limit.items:
                    self.message(inner, start, at, f"{prefix}{field.name}[{counts[field] - 1}].", {})
                else:
                    self.message(inner, start, at, f"{prefix}{field.name}.", counts)

    def _varint(self, at: int) -> tuple[int, int]:
        if (number := self._payload[at]) < 0x80:
            return number, at + 1
        number = 0
        for shift in range(10):
            number |= ((byte := self._payload[at + shift]) & 0x7F) << 7 * shift
            if byte < 0x80:
                return number, at + shift + 1
        raise IndexError
