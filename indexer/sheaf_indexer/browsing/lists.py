"""What the lists of a collection share."""

from __future__ import annotations

from sheaf import v1
from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import ListPlace
from sheaf_indexer.library import Reading
from sheaf_indexer.selection import Selection
from sheaf_indexer.store import files
from sheaf_indexer.store.files import File, State

MAX_RESULTS = 10_000


def scan_of(reading: Reading, selection: Selection, *, complete: bool = True) -> v1.Scan:
    skipped = files.count(*reading.place, selection, State.SKIPPED)
    return v1.Scan(complete=complete, documents=reading.count(selection), skipped=skipped)


def warnings_of(file: File) -> list[v1.FileWarning]:
    return [v1.FileWarning(path=file.path, code=code, message=message) for code, message in file.warnings]


def check_digest(place: ListPlace, digest: bytes) -> None:
    if place.digest and place.digest != digest:
        raise SheafError(
            Reason.TOKEN_STALE, "what the cursor pointed into has changed; start again without it"
        )
