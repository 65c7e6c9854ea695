"""A message's JSON form, by which every cap in characters or tokens is measured."""

from __future__ import annotations

import base64
from collections.abc import Callable
from functools import cache
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message

from sheaf.text.strings import to_json


def json_form(message: Message) -> str:
    return to_json(message_form(message))


def message_form(message: Message) -> dict[str, Any]:
    """What `MessageToDict` gives for Sheaf's replies, a few times faster. Every batch is measured by it."""
    form = {}
    for field, value in message.ListFields():
        name, convert = _conversion(field)
        form[name] = convert(value) if convert else value
    return form


@cache
def _conversion(field: Any) -> tuple[str, Callable[[Any], Any] | None]:
    convert: Callable[[Any], Any] | None = None
    if field.message_type and field.message_type.GetOptions().map_entry:
        return field.name, dict
    if field.message_type:
        convert = MessageToDict if field.message_type.file.package == "google.protobuf" else message_form
    elif field.enum_type:
        convert = {value.number: value.name for value in field.enum_type.values}.get
    elif field.type == field.TYPE_INT64:
        convert = str
    elif field.type == field.TYPE_BYTES:
        convert = lambda data: base64.b64encode(data).decode()  # noqa: E731
    if field.is_repeated:
        return field.name, (lambda values: list(map(convert, values))) if convert else list
    return field.name, convert
