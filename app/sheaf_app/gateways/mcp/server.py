"""The MCP server, on standard input and output or over streamable HTTP."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp

from sheaf.contract.arguments import MAX_REQUEST_BYTES
from sheaf.errors import SheafError
from sheaf.rpc.auth import Keys
from sheaf_app.gateways.body_limits import checking_bodies
from sheaf_app.gateways.mcp.backend import Backend
from sheaf_app.gateways.mcp.results import answer
from sheaf_app.gateways.mcp.tools import INSTRUCTIONS, TOOLS, in_camel_case, input_schema


def _server(client: Backend, keys: Keys) -> Server[Any]:
    """The SDK's low-level server, because the tools' schemas come from the protos."""
    tools = [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=input_schema(tool),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.read_only, destructive_hint=tool.erases, open_world_hint=False
            ),
        )
        for name, tool in TOOLS.items()
    ]

    async def list_tools(_context: Any, _parameters: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            caller = keys.caller(context.request.headers.get("authorization", "") if keys else "")
            texts = await anyio.to_thread.run_sync(answer, client, caller, call.name, call.arguments or {})
        except SheafError as error:
            return types.CallToolResult(
                content=[types.TextContent(text=in_camel_case(str(error)))], is_error=True
            )
        return types.CallToolResult(content=[types.TextContent(text=text) for text in texts])

    return Server(
        "sheaf",
        version=version("sheaf-context"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(client: Backend) -> None:
    server = _server(client, Keys())

    async def run() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)


def mcp_app(client: Backend, keys: Keys) -> ASGIApp:
    """The SDK's own Host and Origin checks are off, because `WebServer` makes them."""
    app = _server(client, keys).streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return checking_bodies(app)
