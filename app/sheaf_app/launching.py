"""Starts the services, and finds ones that are running."""

from __future__ import annotations

import json
import os
import tempfile
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from sheaf.cache import Cache, open_cache
from sheaf.errors import Reason, SheafError
from sheaf.rpc.link import Link
from sheaf.rpc.server import Server
from sheaf_app.settings import Settings

_ANNOUNCEMENT = "serve.json"
# A Unix socket's path may have about 100 bytes.
_MAX_SOCKET_FOLDER_BYTES = 70


class Services(ExitStack):
    """Links to both services. One that has no address is started in this process when first needed."""

    def __init__(self, settings: Settings, *, discover: bool = True) -> None:
        super().__init__()
        self.settings = settings
        self.servers: dict[str, Server] = {}
        self._addresses = {"indexer": settings.indexer, "assembler": settings.assembler}
        if discover and not (settings.indexer or settings.assembler):
            self._addresses |= _announced(settings.data_path)

    @cached_property
    def indexer(self) -> Link:
        if self._addresses["assembler"] and not self._addresses["indexer"]:
            raise SheafError(
                Reason.INVALID_ARGUMENT, "this needs the assembler's indexer too; give --indexer"
            )
        return self._link("indexer", self._addresses["indexer"] or self.start_indexer())

    @cached_property
    def assembler(self) -> Link:
        return self._link("assembler", self._addresses["assembler"] or self.start_assembler())

    def start_indexer(self, address: str = "") -> str:
        from sheaf_indexer.service import indexer_servicers, open_library

        library = open_library(self.settings.data_path, self._cache)
        self.callback(library.close)
        return self._serve("indexer", indexer_servicers(library), address)

    def start_assembler(self, address: str = "") -> str:
        from sheaf_assembler.service import assembler_servicers

        keys = [key.strip() for key in self.settings.signing_keys.split(",") if key.strip()]
        return self._serve("assembler", assembler_servicers(self.indexer, self._cache, keys), address)

    def announce(self) -> None:
        """Lets commands on this data directory find these servers, for as long as this process lives."""
        path = self.settings.data_path / _ANNOUNCEMENT
        addresses = {
            role: server.address.replace("0.0.0.0:", "127.0.0.1:").replace("[::]:", "[::1]:")
            for role, server in self.servers.items()
        }
        with suppress(Timeout):
            self.enter_context(FileLock(f"{path}.lock", timeout=0.5, thread_local=False))
            path.write_text(json.dumps(addresses))
            self.callback(path.unlink, missing_ok=True)

    @cached_property
    def _cache(self) -> Cache:
        cache = open_cache(self.settings.redis_url)
        self.callback(cache.close)
        return cache

    @cached_property
    def _socket_folder(self) -> str:
        parent = None if len(os.fsencode(tempfile.gettempdir())) < _MAX_SOCKET_FOLDER_BYTES else "/tmp"
        return self.enter_context(tempfile.TemporaryDirectory(prefix="sheaf-", dir=parent))

    def _serve(self, role: str, servicers: dict[str, object], address: str) -> str:
        server = Server(
            servicers, address or f"unix:{self._socket_folder}/{role}", discoverable=bool(address)
        )
        self.callback(server.stop)
        self.servers[role] = server
        self._addresses[role] = server.address
        return server.address

    def _link(self, role: str, address: str) -> Link:
        link = Link(address, role)
        self.callback(link.close)
        return link


def _announced(data_dir: Path) -> dict[str, str]:
    path = data_dir / _ANNOUNCEMENT
    try:
        addresses: dict[str, str] = json.loads(path.read_bytes())
        with FileLock(f"{path}.lock", timeout=0):
            path.unlink()  # its server was killed
    except Timeout:
        return addresses
    except (OSError, ValueError):
        pass
    return {}
