"""Why a Redis command failed, and what to do about it."""

from __future__ import annotations

import ssl
from collections.abc import Iterator
from enum import Enum

from redis import exceptions
from redis.sentinel import MasterNotFoundError


class Fault(Enum):
    """The name is the metric's label. The value is logged, since the error's own text may hold a secret."""

    UNREACHABLE = "does not answer; going on without it. Check that it runs, and the address in --redis-url"
    TLS = "does not answer over TLS; going on without it. Check ssl_ca_certs and the host in --redis-url"
    PASSWORD = "refuses the login; going on without it. Check the user and password in --redis-url"
    NO_PRIMARY = (
        "does not answer: no sentinel names a primary; going on without it. "
        "Check the sentinels, the service's name and sentinel_password in --redis-url"
    )
    CLUSTER_DOWN = "does not answer: the cluster has slots that no node serves; going on without it"
    MOVED = "is a cluster; going on without it. Use a URL like redis+cluster://host:6379, with no database"
    NOT_A_CLUSTER = (
        "will not list a cluster's slots; going on without it. "
        "Use a redis:// URL, or allow this user CLUSTER SLOTS and COMMAND"
    )
    NO_PERMISSION = "refuses a command (NOPERM). Allow this user GET and SET on the keys sheaf:*"
    OUT_OF_MEMORY = "is full (OOM), so nothing new is cached. Set its maxmemory-policy to allkeys-lru"
    READ_ONLY = "is a replica, so nothing new is cached. Name the primary or its sentinels in --redis-url"
    REFUSED = "refuses a command. See its INFO errorstats, and check the database's number in --redis-url"

    @property
    def is_refusal(self) -> bool:
        """Redis is reachable but rejects the command, so reads may still succeed."""
        return self in (Fault.NO_PERMISSION, Fault.OUT_OF_MEMORY, Fault.READ_ONLY, Fault.REFUSED)


_BY_TYPE: list[tuple[type[BaseException], Fault]] = [
    (MasterNotFoundError, Fault.NO_PRIMARY),
    (exceptions.AuthenticationError, Fault.PASSWORD),
    (ssl.SSLError, Fault.TLS),
    (exceptions.MasterDownError, Fault.READ_ONLY),
    (exceptions.ClusterDownError, Fault.CLUSTER_DOWN),
    (exceptions.SlotNotCoveredError, Fault.CLUSTER_DOWN),
    (exceptions.AskError, Fault.MOVED),
    (exceptions.NoPermissionError, Fault.NO_PERMISSION),
    (exceptions.OutOfMemoryError, Fault.OUT_OF_MEMORY),
    (exceptions.ReadOnlyError, Fault.READ_ONLY),
    (exceptions.ResponseError, Fault.REFUSED),
]
# redis-py has no exception class for these.
_BY_TEXT = {
    "SELECT is not allowed in cluster mode": Fault.MOVED,
    "Cluster mode is not enabled": Fault.NOT_A_CLUSTER,
}


def fault_of(error: BaseException) -> Fault:
    for each in _with_causes(error):
        for text, fault in _BY_TEXT.items():
            if text in str(each):
                return fault
        for kind, fault in _BY_TYPE:
            if isinstance(each, kind):
                return fault
    return Fault.UNREACHABLE


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    """The cluster client wraps the original error. A chain of causes may loop, so only a few are followed."""
    for _ in range(4):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__
