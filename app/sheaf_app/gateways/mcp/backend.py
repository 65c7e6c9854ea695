"""What the MCP server needs of a client."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol, Unpack

from google.protobuf.message import Message

from sheaf import v1
from sheaf.client import options


class Backend(Protocol):
    # If set, the only collection that the tools may use.
    collection: str

    def call(self, request: Message) -> Any: ...

    def collect(
        self, topic: str = "", **fields: Unpack[options.Collect]
    ) -> Iterator[v1.CollectContextResponse]: ...

    def notice(self, wait_seconds: float) -> str:
        """Why results may not match the folder, after waiting that long for its first sync. Empty if they do."""
