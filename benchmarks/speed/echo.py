"""The floor for a call through both services: two gRPC hops that do no work, in one process."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import TypeVar

import grpc

from benchmarks.processes import first_line, running
from benchmarks.speed.timing import milliseconds_each

Item = TypeVar("Item")
_METHOD = "/Echo/Call"
_WARM_UP_CALLS, _ROUNDS, _CALLS_A_ROUND = 100, 5, 200


def beside_the_echo(
    timed: Callable[[Sequence[Item]], list[float]], items: Sequence[Item], reply_bytes: float
) -> tuple[list[float], float]:
    """The times that `timed` gives for the items, and the median of an echo that streams one reply of this size.

    They take turns, so that a slow spell of the machine falls on both.
    """
    times, echoes = [], []
    with (
        running(sys.executable, "-m", __name__, str(int(reply_bytes))) as process,
        grpc.insecure_channel(first_line(process)) as channel,
    ):
        call = channel.unary_stream(_METHOD)

        def echo(count: int) -> list[float]:
            return milliseconds_each(lambda request: list(call(request)), [b"a topic"] * count)

        echo(_WARM_UP_CALLS)
        for turn in range(_ROUNDS):
            times += timed(items[turn * len(items) // _ROUNDS : (turn + 1) * len(items) // _ROUNDS])
            echoes += echo(_CALLS_A_ROUND)
    return times, median(echoes)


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
