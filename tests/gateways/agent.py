"""The MCP SDK's own client, for tests that block."""

import json
import sys
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from tests.gateways.keys import bearer
from tests.support.processes import eventually, finished


class Agent:
    def __init__(self, portal, client):
        self._portal, self._client = portal, client

    def tools(self):
        return self._portal.call(self._client.list_tools).tools

    def result(self, tool, **arguments):
        return self._portal.call(self._client.call_tool, tool, arguments)

    def texts(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert not result.is_error, result.content
        assert result.structured_content is None
        return [part.text for part in result.content]

    def json(self, tool, **arguments):
        return json.loads(self.texts(tool, **arguments)[0])

    def error(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result.content
        return result.content[0].text

    def await_indexing(self):
        eventually(lambda: "indexing" not in self.texts("status")[-1])


@contextmanager
def _connected(opening):
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(opening) as client:
        yield Agent(portal, client)


def over_stdio(data_dir, *options):
    """With the `initialize` handshake. Over HTTP the SDK picks its newest protocol."""
    arguments = ["-m", "sheaf_app", "mcp", "--data-dir", *map(str, (data_dir, *options))]
    return _connected(Client(StdioServerParameters(command=sys.executable, args=arguments), mode="legacy"))


def over_http(url, key=""):
    @asynccontextmanager
    async def opening():
        async with (
            httpx2.AsyncClient(headers=bearer(key), trust_env=False, timeout=60) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            yield client

    return _connected(opening())


@contextmanager
def listening(command, *options):
    """Yields the URL of `sheaf mcp --http-port`."""
    process = command.spawn("mcp", "--http-port", 0, "--json", *options)
    try:
        yield json.loads(process.stdout.readline() or process.stderr.read())["mcp"]
    finally:
        process.terminate()
        finished(process)
