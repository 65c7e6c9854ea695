"""Starts the services, and finds ones that are running."""

from __future__ import annotations

import os
import secrets
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from filelock import Timeout

from sheaf.cache.factory import open_cache
from sheaf.cache.protocol import Cache
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import PingRequest, PingResponse
from sheaf.rpc.admission import AdmissionControl
from sheaf.rpc.auth import Keys
from sheaf.rpc.channel import Channel
from sheaf.rpc.handlers import handlers_of
from sheaf.rpc.in_process import InProcessServer
from sheaf.rpc.server import Listener, Server
from sheaf_app.runtime.cpu_count import usable_cores
from sheaf_app.runtime.discovery import Announcement, announced, announcing, store_name
from sheaf_app.settings import Settings, listed

if TYPE_CHECKING:
    from sheaf_indexer.embedding.models import Models
    from sheaf_indexer.engine import Engine
    from sheaf_indexer.ingest.writer import Writer
    from sheaf_indexer.maintenance.worker import Maintenance

# A Unix socket's path may have about 100 bytes.
_MAX_SOCKET_FOLDER_BYTES = 70
_MAX_PARSING_WORKERS = 3
_MAX_EMBEDDING_THREADS = 8
_PING_SECONDS = 2
_IN_PROCESS = "this process"


class Services(ExitStack):
    """Channels to both services. A service that has no address is started in this process when first needed."""

    def __init__(
        self, settings: Settings, *, discover: bool = True, serving: bool = False, embedded: bool = False
    ) -> None:
        super().__init__()
        self._embedded = embedded
        self._in_process: dict[str, InProcessServer] = {}
        self.settings, self._discover, self._serving = settings, discover, serving
        self.servers: dict[str, Server] = {}
        self._service_keys = listed(settings.service_key)
        self._check_own_indexer: Callable[[], object] = lambda: None

    @classmethod
    def lasting(cls, settings: Settings, *, embedded: bool = False) -> Services:
        """For a caller that may outlive a `sheaf serve`. It opens a SQLite store itself, not through that server."""
        from sheaf_indexer.bootstrap import STORE_FILE

        # A move to PostgreSQL leaves the old file behind.
        shares = (settings.data_path / STORE_FILE).exists() and not announced(settings.data_path).store
        return cls(settings, discover=not shares, embedded=embedded)

    @cached_property
    def indexer(self) -> Channel:
        if self._addresses["assembler"] and not self._addresses["indexer"]:
            raise SheafError(
                Reason.INVALID_ARGUMENT, "this needs the assembler's indexer too; give --indexer"
            )
        if not self._addresses["indexer"]:
            self.start_indexer()
        return self.channel("indexer", self.settings.api_key)

    @cached_property
    def assembler(self) -> Channel:
        if not self._addresses["assembler"]:
            self.start_assembler()
        return self.channel("assembler", self.settings.api_key)

    @cached_property
    def engine(self) -> Engine:
        from sheaf_indexer.bootstrap import open_engine
        from sheaf_indexer.index.opensearch import OpenSearchSettings

        settings, opensearch = self.settings, None
        if settings.opensearch_url:
            opensearch = OpenSearchSettings(
                settings.opensearch_url,
                settings.opensearch_ca,
                settings.opensearch_shards,
                settings.opensearch_replicas,
            )
        engine = open_engine(settings.data_path, self._cache, settings.database_url, opensearch)
        self.callback(engine.close)
        return engine

    @cached_property
    def writer(self) -> Writer:
        from sheaf_indexer.ingest.writer import Writer

        # A server leaves a core for its readers.
        workers = min(max(usable_cores() - self._serving, 1), _MAX_PARSING_WORKERS)
        writer = Writer(self.engine, workers)
        self.callback(writer.close)
        return writer

    @cached_property
    def models(self) -> Models:
        from sheaf_indexer.embedding.models import Models, ModelSettings
        from sheaf_indexer.inference.catalog import Choice

        settings = self.settings
        chosen = ModelSettings(
            Choice.of(settings.embedding_model, settings.embedding_url, "embedding"),
            Choice.of(settings.rerank_model, settings.rerank_url, "rerank"),
            settings.model_key,
            min(usable_cores(), _MAX_EMBEDDING_THREADS),
            self._serving,
        )
        models = Models(self.engine.database, chosen)
        self.callback(models.close)
        return models

    @cached_property
    def maintenance(self) -> Maintenance:
        from sheaf_indexer.maintenance.worker import Maintenance

        models = self.models
        maintenance = Maintenance(self.writer, models, self.settings.data_path)
        self.callback(maintenance.close)
        return maintenance

    @property
    def has_embedding_model(self) -> bool:
        from sheaf_indexer.embedding.models import has_model

        return has_model(self.models.stored())

    @property
    def is_remote(self) -> bool:
        """Whether the indexer is another process's."""
        return any(self._addresses.values()) and "indexer" not in {*self.servers, *self._in_process}

    @cached_property
    def private_folder(self) -> str:
        parent = None if len(os.fsencode(tempfile.gettempdir())) < _MAX_SOCKET_FOLDER_BYTES else "/tmp"
        return self.enter_context(tempfile.TemporaryDirectory(prefix="sheaf-", dir=parent))

    def start_indexer(self, address: str = "") -> str:
        """With no address, it can be reached from this process alone."""
        from sheaf_indexer.bootstrap import indexer_servicers
        from sheaf_indexer.refresher import Refresher

        models, maintenance, check = self.models, self.maintenance, self.engine.check
        if self._serving:
            maintenance.wake()
            refresher = Refresher(self.engine)
            self.callback(refresher.close)
            check = self._check_own_indexer = refresher.check
        if address and self.settings.api_keys_file and not self._service_keys:
            self._service_keys = [secrets.token_urlsafe()]  # for an assembler in this process
        servicers = indexer_servicers(self.writer, models, listed(self.settings.signing_keys))
        return self._serve("indexer", servicers, address, self._service_keys, check)

    def start_assembler(
        self, address: str = "", *, shared: bool = False, check_workers: Callable[[], None] | None = None
    ) -> str:
        """With `check_workers`, only they listen at the address, and this one is ready while that passes."""
        from sheaf_assembler.bootstrap import assembler_servicers

        if not self._addresses["indexer"]:
            self.start_indexer()
        indexer = self._onward_channel(next(iter(self._service_keys), self.settings.api_key))
        servicers = self.enter_context(
            assembler_servicers(indexer, self._cache, listed(self.settings.signing_keys))
        )

        def check() -> None:
            self._check_own_indexer()  # a ping is answered even while the index is being rebuilt
            if check_workers:
                check_workers()
            indexer.call(PingRequest(), PingResponse, timeout=_PING_SECONDS)

        return self._serve(
            "assembler",
            servicers,
            address,
            [],
            check,
            shared=shared,
            is_for_workers=bool(check_workers),
            cpu_bound=True,
        )

    def channel(self, role: str, api_key: str = "") -> Channel:
        address = self._addresses[role]
        tls = None if address.startswith(("unix:", _IN_PROCESS)) else self.settings.tls_files
        channel = Channel(self._in_process.get(role, address), role, api_key=api_key, tls=tls)
        self.callback(channel.close)
        return channel

    def settings_for_workers(self) -> Settings:
        return replace(
            self.settings, indexer=self._addresses["indexer"], service_key=",".join(self._service_keys)
        )

    def announce(self) -> None:
        """Lets commands on this data directory find these servers, for as long as this process lives."""
        sockets = {role: server.socket for role, server in self.servers.items()}
        announcement = Announcement(sockets, store_name(self.settings.database_url))
        with suppress(Timeout, OSError):
            self.enter_context(announcing(self.settings.data_path, announcement))

    @cached_property
    def _addresses(self) -> dict[str, str]:
        given = {"indexer": self.settings.indexer, "assembler": self.settings.assembler}
        if not self._discover or any(given.values()):
            return given
        running, url = announced(self.settings.data_path), self.settings.database_url
        # A server would not use the caller's models, so the caller opens the store itself where it can.
        if self.settings.names_a_model and (url or not running.store):
            return given
        if running.sockets and (not url or running.store == store_name(url)):
            return given | running.sockets
        return given

    @cached_property
    def _cache(self) -> Cache:
        cache = open_cache(self.settings.redis_url)
        self.callback(cache.close)
        return cache

    def _onward_channel(self, api_key: str) -> Channel:
        """The assembler's. If this process serves the indexer too, it leads straight to that server's handlers."""
        if not (self._serving and (server := self.servers.get("indexer"))):
            return self.channel("indexer", api_key)
        direct = InProcessServer("indexer", server.handlers, self.settings.max_calls)
        self.callback(direct.stop)
        return Channel(direct, "indexer", api_key=api_key)

    def _serve(
        self,
        role: str,
        servicers: dict[str, object],
        address: str,
        service_keys: list[str],
        check: Callable[[], object],
        *,
        shared: bool = False,
        is_for_workers: bool = False,
        cpu_bound: bool = False,
    ) -> str:
        settings, listener = self.settings, None
        if self._embedded:
            admission = AdmissionControl(role, settings.max_calls, cpu_bound=cpu_bound)
            handlers = handlers_of(servicers, Keys(), admission)
            self._in_process[role] = InProcessServer(role, handlers, settings.max_calls)
            self.callback(self._in_process[role].stop)
            self._addresses[role] = _IN_PROCESS
            return _IN_PROCESS
        if address:
            from sheaf_app.runtime.api_keys import read_key_file

            keys = Keys(read_key_file(settings.api_keys_file) if settings.api_keys_file else (), service_keys)
            tls = (
                settings.tls_files
                if settings.tls_cert or settings.tls_key or settings.tls_client_ca
                else None
            )
            listener = Listener(address, keys, tls, settings.max_connection_age, shared, is_for_workers)
        socket = f"unix:{self.private_folder}/{role}"
        server = Server(
            role,
            servicers,
            socket=socket,
            listener=listener,
            max_calls=settings.max_calls,
            cpu_bound=cpu_bound,
            check=check,
        )
        self.callback(server.stop)
        self.servers[role], self._addresses[role] = server, socket
        return server.address
