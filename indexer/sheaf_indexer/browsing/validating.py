"""`Validate`: broken links, anchors and front matter, and stale memory notes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from itertools import islice
from posixpath import dirname

from sheaf import v1
from sheaf.errors import quoted
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse
from sheaf.rpc.calls import stop_if_abandoned
from sheaf.text import fold
from sheaf_indexer import link_resolution
from sheaf_indexer.browsing import lists
from sheaf_indexer.browsing.anchors import Anchors
from sheaf_indexer.library import Reading
from sheaf_indexer.parsing.blocks import Link
from sheaf_indexer.parsing.document import is_markdown
from sheaf_indexer.selection import Selection, selection_of
from sheaf_indexer.store import files, links, notes
from sheaf_indexer.store.collections import Shelf
from sheaf_indexer.store.files import File, State

_RESULT_SECONDS = 600
_LINE_IN_WARNING = re.compile(r"\(line (\d+):")


def validate(reading: Reading, request: ListItemsRequest) -> ListItemsResponse:
    result = _whole_run(reading, selection_of(request.validate.filter))
    view = request.validate.view
    issues, warnings = list(result.issues), list(result.warnings)
    items = warnings if view == v1.VALIDATE_VIEW_WARNINGS else issues
    digest = hashlib.sha256(b"".join(item.SerializeToString() for item in items)).digest()[:6]
    lists.check_digest(request.place, digest)
    del result.issues[:], result.warnings[:]
    result.page.total = len(items)
    listed = ListItemsResponse(validate=result)
    if view != v1.VALIDATE_VIEW_SUMMARY:
        start, end = request.place.seen, min(request.place.seen + request.limit, len(items))
        if view == v1.VALIDATE_VIEW_WARNINGS:
            listed.validate.warnings.extend(warnings[start:end])
        else:
            listed.validate.issues.extend(issues[start:end])
        for seen in range(start + 1, end + 1):
            listed.places.add(seen=seen, digest=digest)
        if end < len(items):
            listed.rest.CopyFrom(listed.places[-1])
    return listed


def _whole_run(reading: Reading, selection: Selection) -> v1.ValidateResponse:
    cache, scope = reading.library.cache, hashlib.sha256(repr(selection).encode()).hexdigest()
    key = f"validate1:{reading.revision}:{reading.collection.revisions[Shelf.NOTES]}:{scope}"
    if cached := cache.get(key):
        return v1.ValidateResponse.FromString(cached)
    check = _Check(reading, selection)
    issues = list(islice(check.issues(), lists.MAX_RESULTS + 1))
    result = v1.ValidateResponse(
        revision=reading.revision,
        ok=not issues,
        issues=issues[: lists.MAX_RESULTS],
        warnings=sorted(check.warnings, key=lambda warning: warning.path)[: lists.MAX_RESULTS],
        scan=lists.scan_of(reading, selection, complete=len(issues) <= lists.MAX_RESULTS),
    )
    result.issue_count, result.warning_count = len(result.issues), len(result.warnings)
    cache.put(key, result.SerializeToString(), _RESULT_SECONDS)
    return result


class _Check:
    def __init__(self, reading: Reading, selection: Selection) -> None:
        self._reading, self._selection = reading, selection
        self._files = {file.id: file for file in files.present(*reading.place)}
        self._resolved = links.resolutions(*reading.place)
        self._anchors: dict[int, Anchors] = {}
        self._folders = {"."}
        for file in self._files.values():
            folder = fold(file.path)
            while (folder := dirname(folder)) and folder not in self._folders:
                self._folders.add(folder)
        warned = files.with_warnings(*reading.place, selection)
        self.warnings = [w for file in warned for w in lists.warnings_of(file) if w.code != "FRONT_MATTER"]

    def issues(self) -> Iterator[v1.Issue]:
        place = self._reading.place
        for id in files.ids_in_path_order(*place, self._selection):
            stop_if_abandoned()
            file = self._files[id]
            for code, message in file.warnings:
                if code == "FRONT_MATTER":
                    line = _LINE_IN_WARNING.search(message)
                    yield v1.Issue(
                        path=file.path, line=int(line[1]) if line else 1, code=code, message=message
                    )
            for link in files.outline(*place, id).links:
                if problem := self._problem(file, link):
                    yield v1.Issue(path=file.path, line=link.line, code=problem[0], message=problem[1])
        for note in [] if self._selection else notes.every(*place):
            hashes = notes.source_hashes(*place, note)
            for path, remembered in note.sources.items():
                if not hashes.get(path, b"").hex().startswith(remembered):
                    fate = "has changed" if path in hashes else "is gone"
                    message = f"its source {quoted(path)} {fate}; collect again to renew the note"
                    yield v1.Issue(path=note.path, line=1, code="STALE_MEMORY", message=message)

    def _problem(self, file: File, link: Link) -> tuple[str, str] | None:
        target, fragment = link_resolution.split_destination(link.destination, link.wiki)
        id = self._resolved.get((file.id, target, link.wiki)) if target else file.id
        shown = quoted(f"[[{link.destination}]]" if link.wiki else link.destination)
        if id is None:
            path = link_resolution.local_path(file.path, target)
            if path is not None and not link.wiki and fold(path) in self._folders:
                return None
            if path is None or path.startswith(".") or "/." in path:
                message = f"line {link.line}: {shown} leads to a hidden file or out of the collection"
                self.warnings.append(v1.FileWarning(path=file.path, code="UNCHECKED_LINK", message=message))
                return None
            return (
                "BROKEN_WIKILINK" if link.wiki else "BROKEN_LINK",
                f"{shown} leads to no file of the collection",
            )
        found = self._files[id]
        if fragment and found.state == State.DOCUMENT and is_markdown(found.path):
            if id not in self._anchors:
                self._anchors[id] = Anchors(files.outline(*self._reading.place, id))
            if fragment not in self._anchors[id]:
                return "BROKEN_ANCHOR", f"{shown}: {quoted(found.path)} has no such heading, block or id"
        return None
