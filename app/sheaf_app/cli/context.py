"""The registry of commands, and the context that each runs with."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from google.protobuf.message import Message

from sheaf import v1
from sheaf_app.cli import options, terminal
from sheaf_app.runtime.services import Services

Request = TypeVar("Request", bound=Message)
Reply = TypeVar("Reply", bound=Message)


@dataclass
class Context:
    arguments: argparse.Namespace
    services: Services
    collection: str
    # The folder given with `--from`.
    folder: Path | None = None

    def request(self, kind: type[Request]) -> Request:
        return options.request_of(kind, self.arguments, self.collection)

    def ask(self, request: Message, reply_type: type[Reply], show: Callable[[Reply], None]) -> Reply:
        reply = self.services.assembler.call(request, reply_type)
        self.show(reply, show)
        return reply

    def show(self, reply: Reply, show: Callable[[Reply], None]) -> None:
        (terminal.say_json if self.arguments.json else show)(reply)


Run = Callable[[Context], int | None]


class _CommandParser(argparse.ArgumentParser):
    """Allows options between positional arguments, which argparse rejects by default."""

    # argparse cannot intermix the arguments of a parser that has subcommands.
    is_group = False
    _mixing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._mixing or self.is_group or "--" in args:
            return super().parse_known_args(args, namespace)
        self._mixing = True
        try:
            return self.parse_known_intermixed_args(args, namespace)
        finally:
            self._mixing = False


class Registry:
    """Adds commands to a parser."""

    def __init__(self, parser: argparse.ArgumentParser) -> None:
        self._commands: Any = parser.add_subparsers(
            metavar="COMMAND", required=True, parser_class=_CommandParser
        )

    def add(self, name: str, help: str, run: Run, *, reads: bool = False) -> argparse.ArgumentParser:
        """A command that `reads` a collection also takes `--from`."""
        parser: argparse.ArgumentParser = self._commands.add_parser(
            name, help=help, description=help, allow_abbrev=False
        )
        parser.set_defaults(run=run, command=name)
        if reads:
            parser.add_argument(
                "--from",
                dest="from_folder",
                metavar="FOLDER",
                help="Sync this folder first, into a collection of its own.",
            )
        if reads or name == "index":
            for flag, verb in (("--include", "Index only"), ("--exclude", "Leave out")):
                parser.add_argument(
                    flag,
                    action="append",
                    default=[],
                    type=options.text,
                    metavar="PATTERN",
                    help=f"{verb} files that match, as in .gitignore.",
                )
            parser.add_argument(
                "--no-convert",
                dest="convert",
                action="store_false",
                help="Index HTML, notebooks, mail and JSON as they are written.",
            )
        options.add_settings(parser, name)
        return parser

    def add_call(
        self, name: str, help: str, method: str, show: Callable[[Any], None], *positional: str
    ) -> None:
        """A command that sends one request, whose fields are its options."""
        request, reply = getattr(v1, f"{method}Request"), getattr(v1, f"{method}Response")

        def run(context: Context) -> None:
            context.ask(context.request(request), reply, show)

        options.add_fields(self.add(name, help, run, reads=True), request, *positional)

    def group(self, name: str, help: str) -> Registry:
        parser = self._commands.add_parser(name, help=help, description=help)
        parser.is_group = True
        return Registry(parser)
