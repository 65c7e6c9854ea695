"""Checks messages against the types of the providers' own SDKs."""

from collections.abc import Iterator
from functools import cache

from anthropic.types import MessageParam, TextBlockParam
from google.genai import types as gemini
from openai.types.chat import ChatCompletionMessageParam
from openai.types.responses import ResponseInputItemParam
from pydantic import BaseModel, TypeAdapter


@cache
def _adapter(kind):
    return TypeAdapter(kind)


def _read_through(value):
    """The SDKs declare lists as iterables, which pydantic checks only as they are read."""
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_unset=True)
    if isinstance(value, dict):
        return {key: _read_through(inner) for key, inner in value.items()}
    return list(map(_read_through, value)) if isinstance(value, list | Iterator) else value


def _assert_are(kind, values):
    """A key that the type lacks is dropped by the check, and so shows."""
    for value in values:
        assert _read_through(_adapter(kind).validate_python(value)) == value


def assert_openai_types(messages):
    _assert_are(ChatCompletionMessageParam, messages)


def assert_responses_types(items):
    _assert_are(ResponseInputItemParam, items)


def assert_anthropic_types(arguments):
    _assert_are(MessageParam, arguments["messages"])
    if not isinstance(system := arguments.get("system", ""), str):
        _assert_are(TextBlockParam, system)


def gemini_objects(arguments):
    """Its types refuse any key that they lack."""
    if "system_instruction" in arguments:
        gemini.Content.model_validate(arguments["system_instruction"])
    return [gemini.Content.model_validate(content) for content in arguments["contents"]]
