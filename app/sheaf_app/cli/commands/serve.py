"""`sheaf serve` and `sheaf mcp`."""

from __future__ import annotations

import sys
import threading
from contextlib import closing

from sheaf.text.strings import to_json
from sheaf_app.cli import terminal
from sheaf_app.cli.context import Context, Registry
from sheaf_app.settings import TOOL_GROUPS, listed


def register(commands: Registry) -> None:
    parser = commands.add("serve", "Run both services, or one.", _serve)
    parser.add_argument("role", nargs="?", choices=("indexer", "assembler"), help="Run this one alone.")
    commands.add(
        "mcp", "Run an MCP server on standard input and output, or on --http-port.", _mcp, reads=True
    )


def _serve(context: Context) -> None:
    from sheaf_app.runtime.server import ROLES, served, stop_signal

    stop, role = stop_signal(), context.arguments.role
    with served(context.services.settings, (role,) if role else ROLES) as addresses:
        _say_where(context, addresses, aloud=sys.stderr.isatty())
        _await_signal(stop)


def _mcp(context: Context) -> None:
    from sheaf.rpc.auth import Keys
    from sheaf_app.embedded_client import EmbeddedClient
    from sheaf_app.gateways.asgi_server import WebServer
    from sheaf_app.gateways.mcp.server import mcp_app, serve_stdio
    from sheaf_app.listen_address import check_listen_address
    from sheaf_app.runtime.api_keys import read_key_file
    from sheaf_app.runtime.server import stop_signal

    settings, arguments = context.services.settings, context.arguments
    groups = listed(settings.tools) or TOOL_GROUPS
    with EmbeddedClient(
        settings, arguments.from_folder, arguments.include, arguments.exclude, convert=arguments.convert
    ) as client:
        client.sync(watch=True, wait=False)
        if settings.http_port is None:
            return serve_stdio(client, groups)
        check_listen_address(settings, has_keys=bool(settings.api_keys_file))
        keys, stop = (
            Keys(read_key_file(settings.api_keys_file) if settings.api_keys_file else ()),
            stop_signal(),
        )
        with closing(WebServer(mcp_app(client, keys, groups), settings, keys)) as web:
            _say_where(
                context, {"mcp": f"http{'s' * bool(settings.tls_cert)}://{web.address}/mcp"}, aloud=True
            )
            _await_signal(stop)
    return None


def _say_where(context: Context, addresses: dict[str, str], *, aloud: bool) -> None:
    if context.arguments.json:
        print(to_json(addresses), flush=True)
    elif aloud:
        terminal.remark("Serving " + ", ".join(f"{name} on {where}" for name, where in addresses.items()))


def _await_signal(stop: threading.Event) -> None:
    """Polls, since Python runs handlers on this thread, and a signal delivered to another does not wake it."""
    while not stop.wait(0.2):
        pass
