"""Generates command-line options from the settings and from a request's fields, and builds the request."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Callable, Collection
from dataclasses import fields
from datetime import UTC, datetime
from typing import Any, TypeVar

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from sheaf.contract.enums import enum_words
from sheaf.contract.field_docs import comment
from sheaf.contract.lenient_json import is_map, is_time, utc_time
from sheaf_app.settings import ALSO_FOR_MCP, Settings, switch

Request = TypeVar("Request", bound=Message)

_ALIASES = {
    "continuation_token": "--token",
    "tags": "--tag",
    "any_tags": "--any-tag",
    "fields": "--field",
    "roles": "--role",
    "sources": "--source",
    "sequences": "--sequence",
}
_INTEGER_BITS = {FieldDescriptor.TYPE_INT32: 31, FieldDescriptor.TYPE_INT64: 63}
_BARE = "bare_"


def text(value: str) -> str:
    """Arguments are UTF-8, whatever the locale."""
    try:
        return os.fsencode(value).decode()
    except UnicodeError:
        raise argparse.ArgumentTypeError("it is not valid UTF-8") from None


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_settings(parser: argparse.ArgumentParser, command: str) -> None:
    group = parser.add_argument_group("settings (each also an environment variable, such as SHEAF_DATA_DIR)")
    group.add_argument("--json", action="store_true", help="print one JSON object a line, and nothing else")
    for setting in fields(Settings):
        if setting.metadata["command"] in ("", command) or (
            command == "mcp" and setting.name in ALSO_FOR_MCP
        ):
            parse = setting.metadata["parse"]
            shape: dict[str, Any] = {
                "type": parse,
                "metavar": "TEXT" if isinstance(setting.default, str) else "N",
            }
            help = setting.metadata["help"] + (f" (default: {setting.default})" if setting.default else "")
            group.add_argument(
                _flag(setting.name),
                default=None,
                help=help,
                **({"action": "store_true"} if parse is switch else shape),
            )


def settings_of(arguments: argparse.Namespace) -> Settings:
    return Settings.load(
        **{setting.name: getattr(arguments, setting.name, None) for setting in fields(Settings)}
    )


def add_fields(
    parser: argparse.ArgumentParser, request: type[Message], *positional: str, leave_out: Collection[str] = ()
) -> None:
    """A `positional` field may be given as a positional argument, or as an option like the rest."""
    for field in request.DESCRIPTOR.fields:
        if field.name in positional:
            kind = _shape(field)["type"]
            parser.add_argument(
                _BARE + field.name, nargs="?", type=kind, metavar=field.name.upper(), help=_help(field)
            )
        if field.name == "filter" and field.message_type:
            group = parser.add_argument_group("filter")
            for part in field.message_type.fields:
                _add_field(group.add_argument, part)
            group.add_argument(
                "--month", type=_month, metavar="YYYY-MM", help="Modified in this month (UTC)."
            )
        elif field.name != "collection" and field.name not in leave_out:
            _add_field(parser.add_argument, field)


def _add_field(add_argument: Callable[..., object], field: Any) -> None:
    flags = [_flag(field.name), *([_ALIASES[field.name]] if field.name in _ALIASES else [])]
    add_argument(*flags, dest=field.name, default=None, help=_help(field), **_shape(field))


def _shape(field: Any) -> dict[str, Any]:
    shape: dict[str, Any] = {"type": text, "metavar": "TEXT"}
    if field.type == FieldDescriptor.TYPE_BOOL:
        shape = {"action": argparse.BooleanOptionalAction if field.has_presence else "store_true"}
    elif field.type in _INTEGER_BITS:
        shape = {"type": lambda value: _integer(value, _INTEGER_BITS[field.type]), "metavar": "N"}
    elif field.type == FieldDescriptor.TYPE_DOUBLE:
        shape = {"type": float, "metavar": "X"}
    elif field.enum_type:
        words = enum_words(field.enum_type)
        shape = {"type": lambda value: _choice(value, words), "metavar": "{" + ",".join(words) + "}"}
    elif field.message_type:
        shape = (
            {"type": _time, "metavar": "TIME"} if is_time(field) else {"type": _pair, "metavar": "KEY=VALUE"}
        )
    if field.is_repeated:
        single = shape["type"]
        is_whole = field.message_type or field.name == "history"
        several = (lambda value: [single(value)]) if is_whole else (lambda v: map(single, v.split(",")))
        shape |= {"type": lambda value: list(several(value)), "action": "extend"}
    return shape


def _help(field: Any) -> str:
    return comment(field.full_name).replace("`", "").replace("%", "%%")


def request_of(request: type[Request], arguments: argparse.Namespace, collection: str) -> Request:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    given |= {name.removeprefix(_BARE): value for name, value in given.items() if name.startswith(_BARE)}
    if "month" in given:
        given = dict(zip(("modified_after", "modified_before"), given["month"], strict=True)) | given
    return request(**_values(request.DESCRIPTOR, given | {"collection": collection}))


def _values(descriptor: Any, given: dict[str, Any]) -> dict[str, Any]:
    values = {}
    for field in descriptor.fields:
        if field.name == "filter":
            values["filter"] = _values(field.message_type, given) or None
        elif field.name in given:
            values[field.name] = dict(given[field.name]) if is_map(field) else given[field.name]
    return values


def _integer(value: str, bits: int) -> int:
    """Clamps to the field's integer type, since the server lowers a size that is too large to its maximum."""
    if not re.fullmatch(r"[-+]?\d{1,100}", value):
        raise argparse.ArgumentTypeError(f"{value!r} is not a whole number")
    return max(min(int(value), (1 << bits) - 1), -(1 << bits))


def _choice(value: str, words: dict[str, int]) -> int:
    if (word := value.lower().replace("-", "_")) not in words:
        raise argparse.ArgumentTypeError(f"{value!r} is not one of {', '.join(words)}")
    return words[word]


def _pair(value: str) -> tuple[str, str]:
    key, equals, rest = text(value).partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"{value!r} is not KEY=VALUE")
    return key, rest


def _time(value: str) -> datetime:
    try:
        return utc_time(value)
    except (ValueError, OverflowError):
        raise argparse.ArgumentTypeError(
            f"{value!r} is not like 2026-03-01 or 2026-03-01T09:00+09:00"
        ) from None


def _month(value: str) -> tuple[datetime, datetime]:
    try:
        start = datetime.strptime(value, "%Y-%m").replace(tzinfo=UTC)
        return start, start.replace(year=start.year + start.month // 12, month=start.month % 12 + 1)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{value!r} is not a month like 2026-03") from None
