"""The entry point. Exit status: 0 done, 1 failed, 2 wrong usage.

It uses argparse: most options are generated from the protos, so click or typer would only add an import.
"""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import NoReturn


def build_parser() -> argparse.ArgumentParser:
    from sheaf_app.cli.commands import admin, browse, collect, index, serve, session, user
    from sheaf_app.cli.context import Registry

    parser = argparse.ArgumentParser(
        prog="sheaf",
        description="Verbatim, cited evidence for AI agents, inside a budget.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = Registry(parser)
    for module in (index, collect, browse, session, user, serve, admin):
        module.register(commands)
    return parser


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"sheaf {version('sheaf-context')}")
        parser.exit()


def run(argv: Sequence[str] | None = None) -> int:
    from sheaf.errors import SheafError
    from sheaf.v1 import RETRIEVAL_WORDS
    from sheaf_app.cli import options, terminal
    from sheaf_app.cli.commands import index
    from sheaf_app.cli.context import Context
    from sheaf_app.runtime.services import Services

    arguments = build_parser().parse_args(argv)
    try:
        settings = options.settings_of(arguments)
        start = Services.lasting if getattr(arguments, "watch", False) else Services
        # `index` runs in process, since gRPC would hold several more copies of each large file in memory.
        with start(settings, embedded=arguments.command == "index") as services:
            if (arguments.embedding_model or arguments.rerank_model) and services.is_remote:
                terminal.remark("warning: a running indexer keeps its own models; give those options to it")
            context = Context(arguments, services, settings.collection)
            if getattr(arguments, "from_folder", None) is not None and arguments.command != "mcp":
                index.sync_first(context)
            if getattr(arguments, "retrieval", RETRIEVAL_WORDS) != RETRIEVAL_WORDS:
                index.vectors_first(context)
            status: int = arguments.run(context) or 0
            sys.stdout.flush()
            return status
    except SheafError as error:
        terminal.remark(f"sheaf: {error}")
        return 1


def main() -> NoReturn:
    # gRPC's own log only repeats Sheaf's errors, and BLAS threads only slow start-up.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    # Importing makes many objects and no garbage, and by default they would be scanned every 700.
    gc.set_threshold(20_000)
    # All is closed by then, and a last collection of garbage would take a tenth of a short command's time.
    atexit.register(gc.freeze)
    try:
        sys.exit(run())
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        # The reader, such as `head`, has all it wants. Python would complain when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(0)
