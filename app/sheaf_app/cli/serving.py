"""`sheaf serve`."""

from __future__ import annotations

import signal
import threading

from sheaf.errors import Reason, SheafError
from sheaf.text import to_json
from sheaf_app.cli import terminal
from sheaf_app.cli.context import Context, Registry


def register(commands: Registry) -> None:
    parser = commands.add("serve", "Run both services, or one.", _serve)
    parser.add_argument("role", nargs="?", choices=("indexer", "assembler"), help="Run this one alone.")


def _address(host: str, port: int) -> str:
    if not 0 <= port < 1 << 16:
        raise SheafError(Reason.INVALID_ARGUMENT, f"{port} is not a port; give 0 to 65535")
    return f"[{host}]:{port}" if ":" in host and host[0] != "[" else f"{host}:{port}"


def _serve(context: Context) -> None:
    services, role = context.services, context.arguments.role
    settings = services.settings
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    if role != "assembler":
        services.start_indexer(_address(settings.host, settings.indexer_port))
    if role != "indexer":
        services.start_assembler(_address(settings.host, settings.assembler_port))
    if role != "assembler":
        services.announce()
    addresses = {name: server.address for name, server in services.servers.items()}
    if context.arguments.json:
        print(to_json(addresses), flush=True)
    else:
        terminal.remark(
            "Serving " + " and ".join(f"the {name} on {where}" for name, where in addresses.items())
        )
    stop.wait()
