"""What the lists of a collection share."""

from __future__ import annotations

from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import ListPlace

MAX_RESULTS = 10_000


def check_digest(place: ListPlace, digest: bytes) -> None:
    if place.digest and place.digest != digest:
        raise SheafError(
            Reason.TOKEN_STALE, "what the cursor pointed into has changed; start again without it"
        )
