"""How commands on a data directory find the `sheaf serve` that is running on it."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

_FILE = "serve.json"


class Announcement(NamedTuple):
    # By role. These private sockets need no certificates; API keys are checked there as anywhere.
    sockets: dict[str, str]
    store: str


def store_name(database_url: str) -> str:
    """Empty for SQLite. Otherwise a slow hash, since the URL may hold a password."""
    return database_url and hashlib.pbkdf2_hmac("sha256", database_url.encode(), b"sheaf", 20_000)[:4].hex()


@contextmanager
def announcing(data_dir: Path, announcement: Announcement) -> Iterator[None]:
    path = data_dir / _FILE
    with FileLock(f"{path}.lock", timeout=0.5, thread_local=False):
        try:
            path.write_text(json.dumps(announcement._asdict()))
            yield
        finally:
            path.unlink(missing_ok=True)


def announced(data_dir: Path) -> Announcement:
    path = data_dir / _FILE
    try:
        found = json.loads(path.read_bytes())
        with FileLock(f"{path}.lock", timeout=0):
            path.unlink()  # its server was killed
    except Timeout:
        # The sockets of a server in another container, or of another user's, are out of reach.
        sockets = found["sockets"].items()
        usable = {role: where for role, where in sockets if os.access(where.removeprefix("unix:"), os.W_OK)}
        return Announcement(usable, found["store"])
    except (OSError, ValueError):
        pass
    return Announcement({}, "")
