"""Opens the cache that the settings ask for."""

from __future__ import annotations

from sheaf.cache.local import LocalCache
from sheaf.cache.protocol import Cache


def open_cache(redis_url: str) -> Cache:
    if not redis_url:
        return LocalCache()
    from sheaf.cache.redis import RedisCache

    return RedisCache(redis_url)
