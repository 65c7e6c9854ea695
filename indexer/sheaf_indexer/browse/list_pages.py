"""What the lists of a collection share."""

from __future__ import annotations

from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import ListPosition

MAX_RESULTS = 10_000


def check_unchanged(position: ListPosition, fingerprint: bytes) -> None:
    if position.fingerprint and position.fingerprint != fingerprint:
        raise SheafError(
            Reason.TOKEN_STALE, "what the cursor pointed into has changed; start again without it"
        )
