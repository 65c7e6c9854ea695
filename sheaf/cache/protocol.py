"""What Sheaf needs of a cache: any entry may be missing at any time, and no call ever fails."""

from __future__ import annotations

from typing import Protocol


class Cache(Protocol):
    @property
    def is_down(self) -> bool: ...

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, value: bytes, seconds: int) -> None: ...

    def close(self) -> None: ...
