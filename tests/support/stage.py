"""What a run works with: documents, topics, sizes, and the processes that it starts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from sheaf.rpc.channel import Channel
from tests.support.client import Client
from tests.support.redis_server import RedisServer
from tests.support.service import Service


@dataclass(frozen=True)
class Scale:
    indexer_kills: int
    assembler_kills: int
    rolling_rounds: int
    # The length of each phase of traffic.
    seconds: float
    max_calls: int
    # Speed is judged only where the machine is otherwise idle.
    judges_speed: bool


FULL = Scale(
    indexer_kills=1000, assembler_kills=5, rolling_rounds=2, seconds=3, max_calls=64, judges_speed=True
)
SHORT = Scale(
    indexer_kills=4, assembler_kills=1, rolling_rounds=1, seconds=0.4, max_calls=2, judges_speed=False
)


class Stage(ExitStack):
    """Whatever it starts ends when it closes."""

    def __init__(self, files: Mapping[str, bytes], topics: Sequence[str], scale: Scale) -> None:
        super().__init__()
        self.files, self.topics, self.scale = files, topics, scale
        self.folder = Path(self.enter_context(TemporaryDirectory(prefix="load-")))
        self.data_dir = self.folder / "data"
        self._services: list[Service] = []

    def serve(self, role: str = "", *options: object) -> Service:
        log = self.folder / f"{len(self._services)}.log"
        self._services.append(self.enter_context(Service(role, self.data_dir, log, *options)))
        return self._services[-1].wait()

    def apart(self, assemblers: int, *options: object) -> list[Service]:
        """An indexer, then its assemblers."""
        indexer = self.serve("indexer", *options)
        channel = ("--indexer", indexer.addresses["indexer"])
        return [indexer, *(self.serve("assembler", *channel, *options) for _ in range(assemblers))]

    def redis(self) -> RedisServer:
        server = RedisServer()
        self.callback(server.kill)
        return server

    def client(self, *services: Service, retries: bool = False) -> Client:
        """It calls the services that have a role in turn."""

        def channel(role: str) -> Channel:
            addresses = ",".join(s.addresses[role] for s in services if role in s.addresses)
            return self.enter_context(closing(Channel(f"ipv4:{addresses}", role, retries=retries)))

        return Client(channel("indexer"), channel("assembler"))

    def megabytes(self) -> float:
        return sum(service.megabytes() for service in self._services)
