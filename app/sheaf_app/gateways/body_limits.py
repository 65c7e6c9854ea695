"""Checks a JSON body's size and number of values before parsing, which multiplies its size in memory."""

from __future__ import annotations

import re
from itertools import islice

import anyio
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from sheaf.contract.arguments import MAX_REQUEST_BYTES
from sheaf.contract.limits import MAX_VALUES, too_many_values
from sheaf.errors import Reason, SheafError
from sheaf_app.gateways.asgi_server import error_response

# JSON encodes bytes as base64.
_MAX_BODY_BYTES = MAX_REQUEST_BYTES * 4 // 3 + (1 << 20)
# Each value accounts for at most three matches: a comma or a bracket, a key and a string.
_STRING_OR_VALUE = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[{,]', re.DOTALL)
_MOST_MARKS = 3 * MAX_VALUES


async def checked_body(http: Request) -> bytes:
    body = bytearray()
    too_large = SheafError(Reason.LIMIT_EXCEEDED, "the request is larger than 32 MiB; send several")
    if int(http.headers.get("content-length", 0)) > _MAX_BODY_BYTES:
        raise too_large
    async for chunk in http.stream():
        body += chunk
        if len(body) > _MAX_BODY_BYTES:
            raise too_large
    if len(body) > MAX_VALUES and await anyio.to_thread.run_sync(_has_too_many_values, body):
        raise too_many_values()
    return bytes(body)


def checking_bodies(app: ASGIApp) -> ASGIApp:
    """Middleware for an app that reads its request bodies itself."""

    async def checking(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await app(scope, receive, send)
        try:
            unread = [{"type": "http.request", "body": await checked_body(Request(scope, receive))}]
        except SheafError as error:
            return await error_response(error)(scope, receive, send)
        except ClientDisconnect:
            return None

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await app(scope, replay, send)

    return checking


def _has_too_many_values(body: bytearray) -> bool:
    return any(islice(_STRING_OR_VALUE.finditer(body), _MOST_MARKS, None))
