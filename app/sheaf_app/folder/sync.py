"""Sends the indexer what has changed in a folder. It never changes a source file."""

from __future__ import annotations

import hashlib
import os
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from sheaf import v1
from sheaf.batches import batched_by_size
from sheaf.client.pieces import send_in_pieces
from sheaf.contract.file_formats import MAX_TEXT_BYTES
from sheaf.errors import Reason, quoted
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel
from sheaf_app.folder.extra_hints import extra_hints
from sheaf_app.folder.gitignore import IGNORE_FILES
from sheaf_app.folder.scanner import Found, Scan, Scanner, spelled

_BATCH_FILES = 2000
_BATCHES_IN_FLIGHT = 3
_READ_AGAIN = "?"

Progress = Callable[[int, int], None]


@dataclass(slots=True)
class Report:
    revision: str = ""
    outcomes: Counter[int] = field(default_factory=Counter)
    # One for each file that was sent.
    results: list[v1.WriteResult] = field(default_factory=list)
    # Why each skipped file is not indexed, including those that earlier syncs skipped.
    skipped: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)
    # The option and the text of each `include` or `exclude` pattern that matched nothing.
    unmatched: list[tuple[str, str]] = field(default_factory=list)
    # A sentence for each extra that the indexer lacks and the folder has files for.
    hints: list[str] = field(default_factory=list)

    @property
    def notices(self) -> list[str]:
        """A sentence for each pattern that matched nothing."""
        return [
            f"The {option} pattern {quoted(text)} matches nothing in the folder, hidden and ignored files aside."
            for option, text in self.unmatched
        ]


def own_collection(folder: Path) -> str:
    """The collection that `--from` uses. Its name is short because every token carries it."""
    name = "".join(character for character in spelled(folder.name) if character.isalnum())[:12]
    return f"{name}-{hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]}"


class Mirror:
    def __init__(self, indexer: Channel, collection: str, scanner: Scanner, *, replace: bool = False) -> None:
        self._indexer, self.collection, self.scanner = indexer, collection, scanner
        self._replace = replace
        self._stamps: dict[str, str] = {}
        self._skipped: dict[str, str] = {}
        self._scan = Scan()

    def sync(self, progress: Progress = lambda done, total: None) -> Report:
        scan = self.scanner.scan()
        request = internal.OpenMirrorRequest(
            collection=self.collection, folder=spelled(str(self.scanner.root)), replace=self._replace
        )
        pages = list(self._indexer.stream(request, internal.OpenMirrorResponse))
        known = [file for page in pages for file in page.files]
        self._replace, self._scan = False, scan
        # A document with no stamp was written through the API, so a sync must not delete it.
        self._stamps = {file.path: file.stamp for file in known if file.stamp}
        self._skipped = {file.path: file.skipped for file in known if file.skipped}
        kept = tuple(scan.unreadable)
        gone = [path for path in self._stamps if path not in scan.files and not path.startswith(kept)]
        report = self._send(scan.files, gone, progress)
        report.unreadable = scan.unreadable
        missing = [extra for page in pages for extra in page.missing_extras]
        report.hints = extra_hints(missing, scan)
        return report

    def sync_saved(self, locations: Iterable[str]) -> Report:
        """Syncs only these files if all are already known. Otherwise it scans the whole folder."""
        saved = {}
        for location in locations:
            path = spelled(os.path.relpath(location, self.scanner.root))
            found = self.scanner.look(location) if path in self._scan.files else None
            if found is None or found.skip or self._scan.has_links or location.endswith(IGNORE_FILES):
                return self.sync()
            saved[path] = found
        return self._send(saved, [], lambda done, total: None)

    def _send(self, files: dict[str, Found], gone: list[str], progress: Progress) -> Report:
        report = Report(unmatched=self._scan.unmatched)
        changed = {path: found for path, found in files.items() if self._stamps.get(path) != found.stamp}
        report.outcomes[v1.OUTCOME_UNCHANGED] = len(files.keys() - changed.keys() - self._skipped.keys())
        total, done = sum(found.status.st_size for found in changed.values() if not found.skip), 0
        in_flight: deque[tuple[list[internal.FileWrite], Future[internal.WriteFilesResponse]]] = deque()

        def settle(keep: int) -> None:
            nonlocal done
            while len(in_flight) > keep:
                batch, reply = in_flight.popleft()
                self._record(report, batch, reply.result())
                done += sum(file.write.ByteSize() for file in batch)
                progress(min(done, total), total)

        if changed:
            progress(0, total)
        with ThreadPoolExecutor(_BATCHES_IN_FLIGHT) as senders:
            # Deletions go last, so that a moved file is never missing.
            reads = (_read(path, changed.get(path)) for path in [*sorted(changed), *gone])
            for batch in batched_by_size(reads, _BATCH_FILES):
                settle(_BATCHES_IN_FLIGHT - 1)
                in_flight.append((batch, senders.submit(self._write, batch)))
                if _is_large(batch):
                    settle(0)  # so that only one is in memory
            settle(0)
        report.skipped = {
            p: why for p, why in sorted(self._skipped.items()) if not why.startswith(Reason.MEMORY_NOTE)
        }
        return report

    def _write(self, batch: list[internal.FileWrite]) -> internal.WriteFilesResponse:
        def call(files: list[internal.FileWrite]) -> internal.WriteFilesResponse:
            request = internal.WriteFilesRequest(collection=self.collection, files=files)
            return self._indexer.call(request, internal.WriteFilesResponse)

        def send(piece: v1.DocumentWrite) -> v1.WriteResult:
            replies.append(call([internal.FileWrite(write=piece, stamp=batch[0].stamp)]))
            return replies[-1].results[0]

        if not _is_large(batch):
            return call(batch)
        replies: list[internal.WriteFilesResponse] = []
        send_in_pieces(batch[0].write, send)
        return replies[-1]

    def _record(
        self, report: Report, batch: list[internal.FileWrite], reply: internal.WriteFilesResponse
    ) -> None:
        report.revision = reply.revision
        for file, result in zip(batch, reply.results, strict=True):
            self._stamps[result.path] = file.stamp
            self._skipped.pop(result.path, None)
            if result.outcome == v1.OUTCOME_REJECTED:
                self._skipped[result.path] = result.message
            if not (file.write.delete and result.outcome == v1.OUTCOME_UNCHANGED):
                report.outcomes[result.outcome] += 1
                report.results.append(result)


def _is_large(batch: list[internal.FileWrite]) -> bool:
    """A large file is a batch by itself."""
    return len(batch) == 1 and len(batch[0].write.content) > MAX_TEXT_BYTES


def _read(path: str, found: Found | None) -> internal.FileWrite:
    file = internal.FileWrite(write=v1.DocumentWrite(path=path, delete=found is None))
    if found is None:
        return file
    file.stamp, file.write.convert = found.stamp, found.convert
    file.write.modify_time.FromNanoseconds(min(max(found.status.st_mtime_ns, 0), 253_402_300_799 * 10**9))
    if found.skip:
        file.skip_reason, file.skip_message = found.skip.reason, found.skip.message
        return file
    # A second save within one tick of the file system's clock would leave the stamp the same.
    changed_at = found.status.st_ctime_ns
    if 0 <= time.time_ns() - changed_at < (10**7 if changed_at % 10**9 else 2 * 10**9):
        file.stamp = _READ_AGAIN
    try:
        with open(found.location, "rb") as source:  # noqa: PTH123
            file.write.content = source.read(found.status.st_size + 1)
            if len(file.write.content) > found.status.st_size:
                file.write.content += source.read(MAX_TEXT_BYTES)
    except FileNotFoundError:
        file.write.delete = True
    except OSError as error:
        file.stamp, file.skip_reason, file.skip_message = _READ_AGAIN, Reason.UNREADABLE, str(error.strerror)
    return file
