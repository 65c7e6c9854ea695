"""The floor for a batch: two gRPC hops that do no work. Like `sheaf serve`, both are in one process."""

from __future__ import annotations

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc

from benchmarks.processes import first_line, running
from benchmarks.speed.timing import milliseconds_each, percentile

_METHOD = "/Echo/Call"
_WARM_UP_CALLS, _CALLS = 100, 1000


def echo_milliseconds(reply_bytes: int) -> float:
    """The median time of a call that streams one reply of this size."""
    with (
        running(sys.executable, "-m", __name__, str(reply_bytes)) as process,
        grpc.insecure_channel(first_line(process)) as channel,
    ):
        call = channel.unary_stream(_METHOD)
        times = milliseconds_each(
            lambda request: list(call(request)), [b"a topic"] * (_WARM_UP_CALLS + _CALLS)
        )
    return percentile(times[_WARM_UP_CALLS:], 50)


def _start(handler: grpc.RpcMethodHandler[bytes, bytes]) -> tuple[grpc.Server, str]:
    server = grpc.server(
        ThreadPoolExecutor(), [grpc.method_handlers_generic_handler("Echo", {"Call": handler})]
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    return server, f"127.0.0.1:{port}"


def _serve(reply: bytes) -> None:
    back, back_address = _start(grpc.unary_unary_rpc_method_handler(lambda request, _: reply))
    ask = grpc.insecure_channel(back_address).unary_unary(_METHOD)
    front, address = _start(grpc.unary_stream_rpc_method_handler(lambda request, _: iter([ask(request)])))
    print(address, flush=True)
    for server in (front, back):
        server.wait_for_termination()


if __name__ == "__main__":
    _serve(bytes(int(sys.argv[1])))
