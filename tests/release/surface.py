"""Lists what programs can rely on, a line for each: Python names, flags, variables, routes and MCP tools."""

import argparse
import dataclasses
import inspect
import typing

import sheaf
import sheaf_app
from sheaf import v1
from sheaf_app.cli.main import build_parser
from sheaf_app.gateways.http import http_app
from sheaf_app.gateways.mcp.arguments import input_schema
from sheaf_app.gateways.mcp.tools import TOOLS
from sheaf_app.settings import Settings


def surface():
    return {*_python(), *_flags(build_parser(), "sheaf"), *_variables(), *_routes(), *_tools()}


def _python():
    yield from _signature("sheaf_app.open", sheaf_app.open)
    yield from (f"sheaf.v1.{name}" for name, value in vars(v1).items() if _is_of_the_contract(name, value))
    for name in sheaf.__all__:
        yield f"sheaf.{name}"
        for member, value in vars(getattr(sheaf, name)).items():
            if inspect.isfunction(value) and (member.startswith("__") or not member.startswith("_")):
                yield from _signature(f"sheaf.{name}.{member}", value)


def _is_of_the_contract(name, value):
    return name[0].isupper() and not name.startswith(("DESCRIPTOR", "GRPC_")) and not inspect.ismodule(value)


def _signature(name, function):
    """A parameter's lines say each way that it may be given, and that it may be left out."""
    yield name
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if parameter.kind == parameter.VAR_KEYWORD:
            for keywords in typing.get_args(eval(parameter.annotation, inspect.unwrap(function).__globals__)):
                yield from (f"{name}({keyword}=)" for keyword in getattr(keywords, "__optional_keys__", ()))
        elif parameter.name != "self":
            if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                yield f"{name}({parameter.name}=)"
            if parameter.kind != parameter.KEYWORD_ONLY:
                yield f"{name}({place}: {parameter.name})"
            if parameter.default is not parameter.empty:
                yield f"{name}({parameter.name}={parameter.default!r})"


def _flags(parser, command):
    yield command
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _flags(inner, f"{command} {name}")
        else:
            for flag in action.option_strings:
                yield f"{command} {flag}"
                yield from (f"{command} {flag} {choice}" for choice in action.choices or ())


def _variables():
    return (f"SHEAF_{setting.name.upper()}" for setting in dataclasses.fields(Settings))


def _routes():
    app = http_app({"indexer": "a link", "assembler": "a link"}, 1)
    return (f"{method} {route.path}" for route in app.routes for method in route.methods)


def _tools():
    """A tool takes every field of its request, listed or not."""
    for name, tool in TOOLS.items():
        taken = dict.fromkeys(_field_paths(tool.request.DESCRIPTOR), "")
        yield from _arguments(f"mcp {name}", input_schema(tool._replace(arguments=taken)))


def _field_paths(descriptor):
    for field in descriptor.fields:
        yield field.json_name
        if field.message_type:
            yield from (f"{field.json_name}.{inner}" for inner in _field_paths(field.message_type))


def _arguments(name, schema):
    yield name
    schema = schema.get("items", schema)
    yield from (f"{name} = {word}" for word in schema.get("enum", ()))
    for argument, inner in schema.get("properties", {}).items():
        yield from _arguments(f"{name}.{argument}", inner)
        if argument not in schema.get("required", ()):
            yield f"{name}.{argument} is optional"
