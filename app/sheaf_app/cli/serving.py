"""`sheaf serve`."""

from __future__ import annotations

import sys

from sheaf.text import to_json
from sheaf_app.cli import terminal
from sheaf_app.cli.context import Context, Registry


def register(commands: Registry) -> None:
    parser = commands.add("serve", "Run both services, or one.", _serve)
    parser.add_argument("role", nargs="?", choices=("indexer", "assembler"), help="Run this one alone.")


def _serve(context: Context) -> None:
    from sheaf_app.serving import ROLES, served, stop_signal

    stop, role = stop_signal(), context.arguments.role
    with served(context.services.settings, (role,) if role else ROLES) as addresses:
        if context.arguments.json:
            print(to_json(addresses), flush=True)
        elif sys.stderr.isatty():
            terminal.remark("Serving " + ", ".join(f"{name} on {where}" for name, where in addresses.items()))
        stop.wait()
