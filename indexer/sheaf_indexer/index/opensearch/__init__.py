"""The index in OpenSearch, shared by all indexers. Importing this package alone needs no extra."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class OpenSearchSettings:
    # One or more nodes, with commas between. A user and a password may stand in it.
    url: str = field(repr=False)
    ca: str = ""
    shards: int = 1
    replicas: int = 1
