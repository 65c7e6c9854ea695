"""The tools' arguments, as a model is told of them and as it writes them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from sheaf.contract.enums import enum_words
from sheaf.contract.lenient_json import is_map, is_time
from sheaf_app.gateways.mcp.tools import TOOLS, Tool

_SNAKE_NAME = re.compile(r"\b[a-z]+(?:_[a-z]+)+\b")
_ENUM_NAME = re.compile(
    r"\b(?:SCOPE|ORDER|FORMAT|RETRIEVAL|LAYOUT|(?:COMPRESSION|MEMORY)_MODE|SUMMARY_METHOD)_([A-Z_]+)\b"
)
_JSON_TYPES = {
    FieldDescriptor.TYPE_INT32: "integer",
    FieldDescriptor.TYPE_INT64: "integer",
    FieldDescriptor.TYPE_BOOL: "boolean",
    FieldDescriptor.TYPE_DOUBLE: "number",
}


def input_schema(tool: Tool) -> dict[str, Any]:
    required = {"required": list(tool.required)} if tool.required else {}
    return _object_schema(tool.request.DESCRIPTOR, tool.arguments, "") | required


def _object_schema(descriptor: Any, listed: Mapping[str, str], prefix: str) -> dict[str, Any]:
    fields = [field for field in descriptor.fields if prefix + field.json_name in listed]
    properties = {field.json_name: _field_schema(field, listed, prefix + field.json_name) for field in fields}
    return {"type": "object", "properties": properties}


def _field_schema(field: Any, listed: Mapping[str, str], name: str) -> dict[str, Any]:
    schema: dict[str, Any]
    if is_map(field):
        schema = {"type": "object", "additionalProperties": {"type": "string"}}
    elif field.enum_type:
        schema = {"type": "string", "enum": list(enum_words(field.enum_type))}
    elif field.message_type and not is_time(field):
        schema = _object_schema(field.message_type, listed, f"{name}.")
    else:
        schema = {"type": _JSON_TYPES.get(field.type, "string")}
    if field.is_repeated and not is_map(field):
        schema = {"type": "array", "items": schema}
    return schema | ({"description": listed[name]} if listed[name] else {})


def without_empty(descriptor: Any, arguments: Any) -> Any:
    """Some models fill in every optional argument, with an empty value where they mean none."""
    if isinstance(arguments, list):
        return [without_empty(descriptor, member) for member in arguments]
    if not isinstance(arguments, dict):
        return arguments
    kept = {}
    for name, value in arguments.items():
        field = descriptor.fields_by_name.get(name) or descriptor.fields_by_camelcase_name.get(name)
        if field and field.is_repeated and not field.message_type and isinstance(value, list):
            value = [member for member in value if member not in ("", None)]
        elif field and field.message_type and not (is_map(field) or is_time(field)):
            value = without_empty(field.message_type, value)
        if value not in ("", None, {}, []) or not field:
            kept[name] = value
    return kept


def in_camel_case(text: str) -> str:
    """Rewrites field and enum names as they appear in tool arguments. Quoted text is left as it is."""
    pieces = re.split(r"""('[^']*')""", text)
    for number in range(0, len(pieces), 2):
        piece = _SNAKE_NAME.sub(lambda match: _CAMEL_NAMES.get(match[0], match[0]), pieces[number])
        pieces[number] = _ENUM_NAME.sub(lambda match: f'"{match[1].lower()}"', piece)
    return "".join(pieces)


def _field_names(descriptor: Any) -> dict[str, str]:
    names = {field.name: field.json_name for field in descriptor.fields}
    for field in descriptor.fields:
        names |= _field_names(field.message_type) if field.message_type else {}
    return names


_CAMEL_NAMES = {"next_cursor": "nextCursor", "memory_write": "memoryWrite"}
for _tool in TOOLS.values():
    _CAMEL_NAMES |= _field_names(_tool.request.DESCRIPTOR)
