"""The index in OpenSearch, shared by all indexers. Importing this package alone needs no extra."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True, slots=True)
class OpenSearchSettings:
    # One or more nodes, with commas between. A user and a password may stand in it.
    url: str = field(repr=False)
    ca: str = ""
    # None keeps the number of the index that is being replaced.
    shards: int | None = None
    replicas: int | None = None
