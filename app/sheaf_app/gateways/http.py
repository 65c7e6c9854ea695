"""Each RPC as JSON over HTTP. The gRPC server behind it checks keys and limits."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Generator, Mapping
from typing import Any

import anyio
import grpc
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from sheaf import v1
from sheaf.contract.json_form import json_form
from sheaf.contract.lenient_json import message_from
from sheaf.errors import Reason, SheafError
from sheaf.rpc import method_policy
from sheaf.rpc.call_context import REQUEST_ID
from sheaf.rpc.channel import Channel
from sheaf.text.strings import to_json
from sheaf_app.gateways.asgi_server import error_form, error_response
from sheaf_app.gateways.body_limits import checked_body

_PASSED_ON = ("authorization", REQUEST_ID, "traceparent", "tracestate")
_SESSION_ROUTES = (
    ("GET", "summary", v1.DescribeContextRequest),
    ("GET", "compressed", v1.BuildPromptRequest),
    ("POST", "force-compress", v1.CompactSessionRequest),
)


def http_app(channels: Mapping[str, Channel], max_calls: int) -> Starlette:
    """Serves the services of the roles in `channels`."""
    # More than the gRPC server admits, so that its admission control decides what to shed.
    threads = anyio.CapacityLimiter(2 * max_calls)
    routes = []
    for service in method_policy.public_services():
        if channel := channels.get("indexer" if service.name == "IndexerService" else "assembler"):
            routes += [
                Route(method_policy.method_path(m), _endpoint(channel, m, threads), methods=["POST"])
                for m in service.methods
            ]
    for verb, name, request_type in _SESSION_ROUTES if "assembler" in channels else ():
        endpoint = _endpoint(channels["assembler"], method_policy.method_of(request_type), threads)
        routes.append(Route(f"/context/{name}/{{session_id:path}}", endpoint, methods=[verb]))
    return Starlette(routes=routes, exception_handlers={404: _no_route, 405: _no_route})


def _no_route(_request: Request, error: Any) -> Response:
    problem = "there is no such route; call POST /sheaf.v1.SERVICE/METHOD, on a server that runs that service"
    response = error_response(SheafError("UNIMPLEMENTED", problem, code=grpc.StatusCode.UNIMPLEMENTED))
    response.status_code = error.status_code
    return response


def _endpoint(
    channel: Channel, method: Any, threads: anyio.CapacityLimiter
) -> Callable[[Request], Awaitable[Response]]:
    request_type, reply_type = GetMessageClass(method.input_type), GetMessageClass(method.output_type)

    async def off_the_loop(work: Callable[[], Any]) -> Any:
        return await anyio.to_thread.run_sync(work, limiter=threads)

    async def lines(first: Message, rest: Generator[Message, None, None]) -> AsyncIterator[str]:
        reply: Message | None = first
        try:
            while reply is not None:
                yield json_form(reply) + "\n"
                reply = await off_the_loop(lambda: next(rest, None))
        except SheafError as error:
            yield to_json(error_form(error)) + "\n"
        finally:
            rest.close()

    async def endpoint(http: Request) -> Response:
        headers = [
            (name, value)
            for name in _PASSED_ON
            if (value := http.headers.get(name, "")).isascii() and value.isprintable() and value
        ]
        query = {
            name: values if len(values := http.query_params.getlist(name)) > 1 else values[0]
            for name in http.query_params
        }
        try:
            if threads.available_tokens < 1:
                raise SheafError(Reason.OVERLOADED, "the server has too many calls; try again shortly")
            body = await checked_body(http)
            request = await off_the_loop(
                lambda: message_from(request_type, _fields(body) | query | http.path_params)
            )
            if not method.server_streaming:
                form = await off_the_loop(
                    lambda: json_form(channel.call(request, reply_type, headers=headers))
                )
                return Response(form, media_type="application/json")
            replies = channel.stream(request, reply_type, headers=headers)
            # The first reply is awaited here, so that an error can still set the HTTP status.
            first = await off_the_loop(lambda: next(replies))
            return StreamingResponse(lines(first, replies), media_type="application/x-ndjson")
        except SheafError as error:
            return error_response(error)
        except ClientDisconnect:
            return Response(status_code=499)

    return endpoint


def _fields(body: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(body.strip() or b"{}")
    except (ValueError, RecursionError) as error:
        raise SheafError(Reason.INVALID_ARGUMENT, f"the body is not JSON: {error}") from None
    if not isinstance(fields, dict):
        raise SheafError(Reason.INVALID_ARGUMENT, "the body must be a JSON object of the request's fields")
    return fields
