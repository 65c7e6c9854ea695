"""Sends a request far past each limit, each to a new server, and measures what the refusal costs."""

from __future__ import annotations

import json
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import grpc
from google.protobuf.message_factory import GetMessageClass

from sheaf import v1
from sheaf.contract import limits
from sheaf.contract.arguments import MAX_REQUEST_BYTES
from sheaf.rpc import method_policy
from sheaf.rpc.status import from_rpc_error
from tests.support.load.outcome import Outcome
from tests.support.service import Service
from tests.support.stage import Stage

_SECONDS, _MEGABYTES = 1.0, 200
_ITEMS = 1_000_000
# As much as a request can carry.
_BYTES = MAX_REQUEST_BYTES - 1000

Send = Callable[[Service], str]


def _paths_to_fields(message: Any) -> Iterator[list[Any]]:
    for field in message.fields:
        yield [field]
        if field.message_type and not field.message_type.GetOptions().map_entry:
            yield from ([field, *rest] for rest in _paths_to_fields(field.message_type))


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _encoded(field: Any, content: bytes) -> bytes:
    return _varint(field.number << 3 | 2) + _varint(len(content)) + content


def _over_grpc(request_type: Any, payload: bytes, server: Service) -> str:
    method = method_policy.method_of(request_type)
    address = server.addresses[
        "indexer" if method.containing_service.name == "IndexerService" else "assembler"
    ]
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            list(channel.unary_stream(method_policy.method_path(method))(payload, timeout=60))
        except grpc.RpcError as error:
            return from_rpc_error(error).reason
    return "no error"


def _over_http(body: bytes, server: Service) -> str:
    url = f"http://{server.addresses['http']}/sheaf.v1.IndexerService/WriteDocuments"
    try:
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body, 60).close()
    except urllib.error.HTTPError as error:
        return str(json.load(error)["error"]["reason"])
    return "no error"


def _requests() -> Iterator[tuple[str, str, Send]]:
    """What is sent, the reason that it must get, and how to send it. A limit that fields share is tried once."""
    tried = {limits.Limit()}
    for method in (method for service in method_policy.public_services() for method in service.methods):
        for *outer, field in _paths_to_fields(method.input_type):
            if not (limit := limits.limit_of(field)) or limit in tried:
                continue
            if limit.items:
                title, payload = "a million", _encoded(field, b"") * _ITEMS
            elif any((around := limits.limit_of(parent)) and around.bytes < _BYTES for parent in outer):
                continue  # the limit of the message around it comes first
            else:
                title, payload = "32 MiB of", _encoded(field, b"x" * _BYTES)
            tried.add(limit)
            for parent in reversed(outer):
                payload = _encoded(parent, payload)
            name = ".".join(each.name for each in (*outer, field))
            yield (
                f"{title} `{name}`",
                limit.reason,
                partial(_over_grpc, GetMessageClass(method.input_type), payload),
            )
    write = v1.WriteDocumentsRequest(writes=[{}]).SerializeToString()
    event = v1.AppendEventsRequest(
        events=[{"metadata": {str(n): "" for n in range(3000)}}]
    ).SerializeToString()
    large = v1.WriteDocumentsRequest(writes=[{"content": b"x" * (33 << 20)}]).SerializeToString()
    for title, send in {
        "five million `writes`": partial(_over_grpc, v1.WriteDocumentsRequest, write * 5 * _ITEMS),
        "three million values in all": partial(_over_grpc, v1.AppendEventsRequest, event * 1000),
        "a request of 33 MiB": partial(_over_grpc, v1.WriteDocumentsRequest, large),
        "a million `writes` over HTTP": partial(_over_http, json.dumps({"writes": [{}] * _ITEMS}).encode()),
        "half as many over HTTP": partial(_over_http, json.dumps({"writes": [{}] * (_ITEMS // 2)}).encode()),
    }.items():
        yield title, "LIMIT_EXCEEDED", send


def measure(stage: Stage) -> dict[str, Outcome]:
    outcomes = {}
    for title, expected, send in _requests():
        server = stage.serve("", "--http-port", 0)
        before, started = server.megabytes(), time.perf_counter()
        reason = send(server)
        seconds, grown = time.perf_counter() - started, server.peak_megabytes() - before
        server.stop()
        outcomes[title] = Outcome(
            f"{1000 * seconds:.0f} ms, {grown:.0f} MB more",
            {
                f"it gets {expected}": reason == expected,
                "it takes at most a second": seconds <= _SECONDS,
                f"it takes at most {_MEGABYTES} MB": grown <= _MEGABYTES,
            },
        )
    return outcomes
