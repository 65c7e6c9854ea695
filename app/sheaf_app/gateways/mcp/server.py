"""The MCP server, on standard input and output or over streamable HTTP."""

from __future__ import annotations

from collections.abc import Collection
from importlib.metadata import version
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp

from sheaf.contract.arguments import MAX_REQUEST_BYTES
from sheaf.errors import Reason, SheafError, quoted
from sheaf.rpc.auth import Keys
from sheaf_app.gateways.body_limits import checking_bodies
from sheaf_app.gateways.mcp.arguments import in_camel_case, input_schema
from sheaf_app.gateways.mcp.backend import Backend
from sheaf_app.gateways.mcp.results import answer
from sheaf_app.gateways.mcp.tools import instructions, tools_of


def _server(client: Backend, keys: Keys, groups: Collection[str]) -> Server[Any]:
    """The SDK's low-level server, because the tools' schemas come from the protos."""
    offered = tools_of(groups)
    tools = [
        types.Tool(
            name=name,
            description=tool.description,
            input_schema=input_schema(tool),
            annotations=types.ToolAnnotations(
                read_only_hint=tool.read_only,
                # It means nothing for a tool that only reads.
                destructive_hint=None if tool.read_only else tool.erases,
                open_world_hint=False,
            ),
        )
        for name, tool in offered.items()
    ]

    async def list_tools(_context: Any, _parameters: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools)

    async def call_tool(context: Any, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            caller = keys.caller(context.request.headers.get("authorization", "") if keys else "")
            if not (tool := offered.get(call.name)):
                problem = f"there is no tool {quoted(call.name)}; choose from {', '.join(offered)}"
                raise SheafError(Reason.INVALID_ARGUMENT, problem)
            texts = await anyio.to_thread.run_sync(answer, client, caller, tool, call.arguments or {})
        except SheafError as error:
            return types.CallToolResult(
                content=[types.TextContent(text=in_camel_case(str(error)))], is_error=True
            )
        return types.CallToolResult(content=[types.TextContent(text=text) for text in texts])

    return Server(
        "sheaf",
        version=version("sheaf-context"),
        instructions=instructions(groups),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def serve_stdio(client: Backend, groups: Collection[str]) -> None:
    server = _server(client, Keys(), groups)

    async def run() -> None:
        async with stdio_server() as (reading, writing):
            await server.run(reading, writing, server.create_initialization_options())

    anyio.run(run)


def mcp_app(client: Backend, keys: Keys, groups: Collection[str]) -> ASGIApp:
    """The SDK's own Host and Origin checks are off, because `WebServer` makes them."""
    app = _server(client, keys, groups).streamable_http_app(
        stateless_http=True,
        json_response=True,
        max_request_body_size=MAX_REQUEST_BYTES,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
    return checking_bodies(app)
