"""Reads a Redis URL, and makes the redis-py client that it asks for: plain, Sentinel or Cluster."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.cluster import ClusterNode, RedisCluster
from redis.connection import parse_url
from redis.retry import Retry
from redis.sentinel import Sentinel

from sheaf.errors import Reason, SheafError

Client = redis.Redis | RedisCluster
_TIMEOUTS = {"socket_timeout": 0.2, "socket_connect_timeout": 0.2}
_DEFAULT_PORTS = {"sentinel": 26379, "cluster": 6379}
_LOGIN = ("username", "password")
_FORMS = (
    "redis://host:6379/0, redis+sentinel://host:26379,host:26379/service/0 or "
    "redis+cluster://host:6379,host:6379, each with rediss for TLS"
)


class RedisClients:
    def __init__(self, url: str) -> None:
        """Checks the URL, and connects to nothing."""
        self._kind = ""
        self._hosts: list[tuple[str, int]] = []
        self._discovered: list[tuple[str, int]] = []
        try:
            self._read(url)
            # An unknown option is noticed only when a connection is made. This one is never opened.
            pool = redis.ConnectionPool(**self._options)
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            # The URL may hold a password, so it is not repeated.
            problem = f"the Redis URL is not valid; it looks like {_FORMS}"
            raise SheafError(Reason.INVALID_ARGUMENT, problem) from None

    def new(self) -> Client:
        """A cluster client connects at once. The others connect on their first command."""
        if self._kind == "sentinel":
            return self._through_sentinels()
        if self._kind == "cluster":
            return self._to_cluster()
        return redis.Redis.from_pool(redis.ConnectionPool(**self._options, retry=_once()))

    def become_cluster(self) -> bool:
        """Treats a plain URL's host as a cluster node from now on. False for Sentinel or a Unix socket."""
        if not self._kind and self._hosts:
            self._kind = "cluster"
        return self._kind == "cluster"

    def _read(self, url: str) -> None:
        scheme, _, rest = url.partition("://")
        scheme, plus, self._kind = scheme.partition("+")
        if not plus:
            self._options = _options_of(url)
            host, port = self._options.get("host", "localhost"), self._options.get("port", 6379)
            self._hosts = [] if "path" in self._options else [(host, port)]
            return
        if scheme not in ("redis", "rediss") or self._kind not in _DEFAULT_PORTS:
            raise ValueError
        # By hand, since `urlsplit` refuses a list of IPv6 addresses.
        rest, _, query = rest.partition("?")
        authority, _, database = rest.rstrip("/").partition("/")
        login, _, hosts = authority.rpartition("@")
        self._hosts = [_address(host, _DEFAULT_PORTS[self._kind]) for host in hosts.split(",")]
        if self._kind == "sentinel":
            service, _, database = database.partition("/")
            if not service:
                raise ValueError
            self._service = unquote(service)
        self._options = _options_of(f"{scheme}://{login}@/{int(database or 0)}?{query}")
        if self._kind == "sentinel":
            self._sentinel_login = _present({n: self._options.pop(f"sentinel_{n}", None) for n in _LOGIN})
        elif self._options["db"]:
            raise ValueError

    def _for_any_host(self) -> dict[str, Any]:
        options = {name: value for name, value in self._options.items() if name not in ("host", "port")}
        if options.pop("connection_class", None) is redis.SSLConnection:
            options["ssl"] = True
        return options

    def _through_sentinels(self) -> Client:
        options = self._for_any_host()
        common = {name: value for name, value in options.items() if name.startswith(("socket_", "ssl"))}
        # Sentinels usually have Redis's password or none. Both are listed, and redis-py prefers what works.
        shared = _present({name: options.get(name) for name in _LOGIN})
        logins = [self._sentinel_login] if self._sentinel_login or not shared else [shared, {}]
        finder: Any = Sentinel([])
        finder.sentinels = [
            redis.Redis(host, port, **common, **login, retry=_once())
            for host, port in self._hosts
            for login in logins
        ]
        client: Client = finder.master_for(self._service, **options, retry=_once())
        return client

    def _to_cluster(self) -> Client:
        options = self._for_any_host()
        options.pop("db", None)
        # The nodes in the URL may since have left the cluster.
        hosts = dict.fromkeys(self._hosts + self._discovered)
        nodes = [ClusterNode(*host) for host in hosts]  # type: ignore[no-untyped-call]
        client = RedisCluster(startup_nodes=nodes, require_full_coverage=False, retry=_once(), **options)
        self._discovered = [(node.host, node.port) for node in client.nodes_manager.nodes_cache.values()]
        return client


def _once() -> Retry:
    return Retry(NoBackoff(), 0)


def _options_of(url: str) -> dict[str, Any]:
    return {**_TIMEOUTS, **parse_url(url)}  # type: ignore[no-untyped-call]


def _present(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value}


def _address(text: str, default_port: int) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    if not parts.hostname:
        raise ValueError
    return parts.hostname, parts.port or default_port
