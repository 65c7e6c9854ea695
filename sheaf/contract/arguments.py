"""Limits and checks for the request fields that several calls share."""

from __future__ import annotations

import re
from collections.abc import Sequence

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.timestamp_pb2 import Timestamp

from sheaf.errors import Reason, SheafError, quoted
from sheaf.text.strings import char_count, first_chars

DEFAULT_COLLECTION = "default"
MAX_COLLECTION_BYTES = 128
MAX_PATH_BYTES = 1024
MAX_QUERY_CHARS = 4000
MAX_HISTORY_CHARS = 16_000
MAX_METADATA_KEYS, MAX_METADATA_BYTES = 100, 16 << 10
MAX_REQUEST_BYTES = 32 << 20
MAX_REPLY_BYTES = 256 << 10
MAX_OUTPUT_CHARS = 100_000

_DRIVE = re.compile(r"[A-Za-z]:[/\\]")
_TIMESTAMP_SECONDS = range(-62_135_596_800, 253_402_300_800)  # the years 1 to 9999


def collection_name(name: str) -> str:
    return checked_name("collection", name or DEFAULT_COLLECTION, MAX_COLLECTION_BYTES)


def checked_name(field: str, name: str, max_bytes: int) -> str:
    if len(name.encode()) > max_bytes:
        raise SheafError(Reason.LIMIT_EXCEEDED, f"{field} is longer than {max_bytes} bytes; shorten it")
    if not name or not name.isprintable():
        raise SheafError(Reason.INVALID_ARGUMENT, f"{field} must be printable text, not {quoted(name)}")
    return name


def checked_path(path: str, field: str = "path") -> str:
    if not path:
        problem = "is empty"
    elif len(path.encode()) > MAX_PATH_BYTES:
        problem = f"is longer than {MAX_PATH_BYTES:,} bytes"
    elif path[0] in "/\\" or _DRIVE.match(path):
        problem = "is absolute"
    elif ".." in path.replace("\\", "/").split("/"):
        problem = "has a `..` segment"
    elif not {"", "."}.isdisjoint(path.split("/")):
        problem = "has an empty or `.` segment"
    elif "\0" in path:
        problem = "holds a NUL"
    else:
        return path
    advice = "give a relative path such as notes/plan.md"
    raise SheafError(Reason.INVALID_PATH, f"{field} {quoted(path)} {problem}; {advice}")


def checked_query(query: str, field: str, *, required: bool = True) -> str:
    if char_count(query) > MAX_QUERY_CHARS:
        raise SheafError(
            Reason.LIMIT_EXCEEDED, f"{field} is longer than {MAX_QUERY_CHARS:,} characters; shorten it"
        )
    if required and not query.strip():
        raise SheafError(Reason.TOPIC_REQUIRED, f"{field} is empty; give a question or some keywords")
    return query


def newest_history(messages: Sequence[str]) -> list[str]:
    """The part that counts, oldest first. Blank messages are left out."""
    kept, remaining = [], MAX_HISTORY_CHARS
    for message in reversed(messages):
        if remaining > 0 and message.strip():
            kept.append(first_chars(message[-remaining:][::-1], remaining)[::-1])
            remaining -= char_count(message)
    return kept[::-1]


def size(field: str, value: int, default: int, maximum: int) -> int:
    if value < 0:
        raise SheafError(
            Reason.INVALID_ARGUMENT, f"{field} is {value}; give a positive number, or 0 for the default"
        )
    return min(value or default, maximum)


def microseconds(field: str, time: Timestamp) -> int:
    if time.seconds not in _TIMESTAMP_SECONDS or not 0 <= time.nanos < 10**9:
        raise SheafError(Reason.INVALID_ARGUMENT, f"{field} is not a time between the years 1 and 9999")
    return time.seconds * 10**6 + time.nanos // 1000


def check_enums(request: Message) -> None:
    """Protobuf lets any number through as an enum value."""
    for field, value in request.ListFields():
        if field.type == FieldDescriptor.TYPE_ENUM and field.enum_type is not None:
            known = field.enum_type.values_by_number
            if any(number not in known for number in (value if field.is_repeated else [value])):
                names = ", ".join(choice.name for choice in known.values() if choice.number)
                raise SheafError(Reason.INVALID_ARGUMENT, f"{field.name} must be one of {names}")


def budget_too_small(field: str, given: int, minimum: int, **others: int) -> SheafError:
    """`others` are further caps that are too small, each with its own minimum."""
    also = "".join(f", and {name} to at least {least}" for name, least in others.items())
    return SheafError(
        Reason.BUDGET_TOO_SMALL,
        f"{field} of {given} is too small to make progress; raise it to at least {minimum}{also}",
        {"field": field, "minimum": str(minimum), **{f"minimum_{k}": str(v) for k, v in others.items()}},
    )
