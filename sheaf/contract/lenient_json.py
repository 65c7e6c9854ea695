"""Messages as the plain data that people and models write: either spelling of a name, and enum words."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sized
from datetime import UTC, date, datetime
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from sheaf.contract import limits
from sheaf.contract.enums import enum_words
from sheaf.errors import Reason, SheafError, quoted

Built = TypeVar("Built", bound=Message)

TIMESTAMP = "google.protobuf.Timestamp"
_MAX_INT32 = 2**31 - 1
_BASE64 = re.compile(r"[A-Za-z0-9+/_\r\n-]*+[=\r\n]*+")


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def is_time(field: Any) -> bool:
    return bool(field.message_type and field.message_type.full_name == TIMESTAMP)


def utc_time(value: str | date) -> datetime:
    """A date is its midnight, and a time without a zone is in UTC."""
    time = datetime.fromisoformat(value if isinstance(value, str) else value.isoformat())
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def message_from(kind: type[Built], data: Any) -> Built:
    """Takes all that protobuf's JSON mapping takes, too."""
    try:
        return json_format.ParseDict(_canonical(kind.DESCRIPTOR, data), kind())
    except (json_format.ParseError, ValueError, TypeError, OverflowError) as error:
        raise SheafError(Reason.INVALID_ARGUMENT, str(error).partition("\n")[0][:300]) from None


def _canonical(descriptor: Any, data: Any) -> dict[str, Any]:
    if isinstance(data, Message):
        return json_format.MessageToDict(data)
    if not isinstance(data, Mapping):
        raise ValueError(f"{descriptor.name} must be an object with named fields")
    values = {}
    for name, value in data.items():
        field = descriptor.fields_by_name.get(name) or descriptor.fields_by_camelcase_name.get(name)
        if field is None:
            spelling = "name" if str(name).islower() and "_" in str(name) else "json_name"
            known = ", ".join(getattr(field, spelling) for field in descriptor.fields)
            raise ValueError(f"there is no field {quoted(str(name), 40)}; choose from {known}")
        if field.is_repeated and isinstance(value, Sized) and not isinstance(value, str):
            limits.check_count(field, len(value))
        if value is not None and field.is_repeated and not is_map(field):
            members = [value] if isinstance(value, str | Mapping | int) else value
            values[field.name] = [_value(field, member) for member in members]
        elif value is not None:
            values[field.name] = _value(field, value)
    return values


def _value(field: Any, value: Any) -> Any:
    if is_time(field) and isinstance(value, str | date):
        # Protobuf's own form keeps its nanoseconds.
        try:
            return value if str(value).endswith("Z") else utc_time(value).isoformat()
        except ValueError:
            problem = f"{field.json_name} is {quoted(str(value), 40)}; give a time like 2026-03-01 or 2026-03-01T09:00Z"
            raise ValueError(problem) from None
    if is_map(field):
        return dict(value)
    if field.message_type:
        return _canonical(field.message_type, value)
    if field.enum_type and isinstance(value, str) and value not in field.enum_type.values_by_name:
        words = enum_words(field.enum_type)
        if value.lower() not in words:
            raise ValueError(f"{field.json_name} is {quoted(value, 40)}; choose from {', '.join(words)}")
        return words[value.lower()]
    if field.type == FieldDescriptor.TYPE_STRING and not isinstance(value, str):
        raise ValueError(f"{field.json_name} must be a string")
    # Protobuf would skip the other characters, and decode what is left.
    if field.type == FieldDescriptor.TYPE_BYTES and not (isinstance(value, str) and _BASE64.fullmatch(value)):
        raise ValueError(f"{field.json_name} must be in base64")
    if field.type == FieldDescriptor.TYPE_INT32 and isinstance(value, int):
        return min(value, _MAX_INT32)  # a size over its maximum is lowered, however far over
    if field.type == FieldDescriptor.TYPE_BOOL and value in ("true", "false"):
        return value == "true"
    return value


def plain_form(message: Message) -> dict[str, Any]:
    """With names in camelCase and enum words, so that a part of a reply can be passed back as it stands."""
    form: dict[str, Any] = {}
    for field, value in message.ListFields():
        if is_map(field):
            form[field.json_name] = dict(value)
        else:
            form[field.json_name] = (
                [_plain(field, v) for v in value] if field.is_repeated else _plain(field, value)
            )
    return form


def _plain(field: Any, value: Any) -> Any:
    if field.message_type:
        return value.ToJsonString() if is_time(field) else plain_form(value)
    if field.enum_type:
        return next((word for word, number in enum_words(field.enum_type).items() if number == value), value)
    return value
