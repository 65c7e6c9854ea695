"""`Validate`: broken links, anchors and front matter, and stale memory notes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from itertools import islice

from sheaf import v1
from sheaf.errors import quoted
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse, ListPlace
from sheaf.rpc.calls import give_way
from sheaf_indexer import link_resolution
from sheaf_indexer.browsing import lists
from sheaf_indexer.browsing.anchors import Anchors
from sheaf_indexer.browsing.coverage import coverage_of, warnings_after
from sheaf_indexer.browsing.site_paths import Fields, SitePaths
from sheaf_indexer.library import Reading
from sheaf_indexer.parsing.blocks import Link
from sheaf_indexer.parsing.document import is_markdown
from sheaf_indexer.selection import Selection, selection_of
from sheaf_indexer.store import files, links, notes
from sheaf_indexer.store.collections import Shelf
from sheaf_indexer.store.files import File, State

_RESULT_SECONDS = 600
_CHUNK_ITEMS = 250
_LINE_IN_WARNING = re.compile(r"\(line (\d+):")


def validate(reading: Reading, request: ListItemsRequest) -> ListItemsResponse:
    selection, view = selection_of(request.validate.filter), request.validate.view
    kind = "warnings" if view == v1.VALIDATE_VIEW_WARNINGS else "issues"
    start = request.place.seen
    end = start if view == v1.VALIDATE_VIEW_SUMMARY else start + request.limit
    skipped = start % _CHUNK_ITEMS
    names = ["summary", f"{kind}:digest", *(f"{kind}:{n}" for n in range(start - skipped, end, _CHUNK_ITEMS))]
    summary, digest, *chunks = _parts(reading, selection, names)
    lists.check_digest(request.place, digest)
    listed = ListItemsResponse(validate=v1.ValidateResponse.FromString(summary))
    reply = listed.validate
    reply.page.total = reply.warning_count if kind == "warnings" else reply.issue_count
    nearby = getattr(v1.ValidateResponse.FromString(b"".join(chunks)), kind)
    getattr(reply, kind).extend(nearby[skipped : skipped + end - start])
    for seen in range(start + 1, min(end, reply.page.total) + 1):
        listed.places.add(seen=seen, digest=digest)
    if listed.places and end < reply.page.total:
        listed.rest.CopyFrom(listed.places[-1])
    return listed


def _parts(reading: Reading, selection: Selection, names: list[str]) -> list[bytes]:
    """A run is cached in parts, so that a page costs the same however many issues there are."""
    cache, scope = reading.library.cache, hashlib.sha256(repr(selection).encode()).hexdigest()
    key = f"validate2:{reading.revision}:{reading.collection.revisions[Shelf.NOTES]}:{scope}"
    cached = [part for name in names if (part := cache.get(f"{key}:{name}")) is not None]
    if len(cached) == len(names):
        return cached
    parts = _split(_whole_run(reading, selection))
    for name, part in parts.items():
        cache.put(f"{key}:{name}", part, _RESULT_SECONDS)
    return [parts.get(name, b"") for name in names]


def _split(result: v1.ValidateResponse) -> dict[str, bytes]:
    parts = {}
    for kind in ("issues", "warnings"):
        items = getattr(result, kind)
        parts[f"{kind}:digest"] = hashlib.sha256(b"".join(i.SerializeToString() for i in items)).digest()[:6]
        # One empty chunk follows, because the last page may reach past the end.
        for start in range(0, len(items) + _CHUNK_ITEMS, _CHUNK_ITEMS):
            chunk = v1.ValidateResponse(**{kind: items[start : start + _CHUNK_ITEMS]})
            parts[f"{kind}:{start}"] = chunk.SerializeToString()
        del items[:]
    return parts | {"summary": result.SerializeToString()}


def _whole_run(reading: Reading, selection: Selection) -> v1.ValidateResponse:
    check, coverage = _Check(reading, selection), coverage_of(reading, selection)
    issues = list(islice(check.issues(), lists.MAX_RESULTS + 1))
    # Broken front matter is among the issues.
    stored = warnings_after(reading, selection, ListPlace())
    warnings = [warning for warning, _ in stored if warning.code != "FRONT_MATTER"]
    warnings = sorted(warnings + check.warnings, key=lambda warning: warning.path)
    result = v1.ValidateResponse(
        revision=reading.revision,
        ok=not issues,
        issues=issues[: lists.MAX_RESULTS],
        warnings=[*warnings, *coverage.media][: lists.MAX_RESULTS],
        scan=coverage.scan,
    )
    result.scan.complete = len(issues) <= lists.MAX_RESULTS
    result.issue_count, result.warning_count = len(result.issues), len(result.warnings)
    return result


class _Check:
    def __init__(self, reading: Reading, selection: Selection) -> None:
        self._reading, self._selection = reading, selection
        self._files = {file.id: file for file in files.present(*reading.place)}
        self._resolved = links.resolutions(*reading.place)
        self._anchors: dict[int, Anchors] = {}
        self._site = SitePaths((file.path for file in self._files.values()), self._front_matter)
        self.warnings: list[v1.FileWarning] = []

    def issues(self) -> Iterator[v1.Issue]:
        place = self._reading.place
        for id in files.ids_in_path_order(*place, self._selection):
            give_way()
            file = self._files[id]
            for code, message in file.warnings:
                if code == "FRONT_MATTER":
                    line = _LINE_IN_WARNING.search(message)
                    yield v1.Issue(
                        path=file.path, line=int(line[1]) if line else 1, code=code, message=message
                    )
            for link in files.outline(*place, id).links:
                give_way()
                if problem := self._problem(file, link):
                    yield v1.Issue(path=file.path, line=link.line, code=problem[0], message=problem[1])
        for note in [] if self._selection else notes.every(*place):
            give_way()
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
            if path is not None and not link.wiki and self._site.has_folder(path):
                return None
            if path is None or path.startswith(".") or "/." in path:
                self._warn(file, link, f"{shown} leads to a hidden file or out of the collection")
            elif self._site.may_serve(file.path, target, link.wiki):
                self._warn(file, link, f"{shown} leads to no file, but a site generator may supply it")
            else:
                code = "BROKEN_WIKILINK" if link.wiki else "BROKEN_LINK"
                return code, f"{shown} leads to no file of the collection"
            return None
        found = self._files[id]
        if fragment and found.state == State.DOCUMENT and is_markdown(found.path):
            if id not in self._anchors:
                self._anchors[id] = Anchors(files.outline(*self._reading.place, id))
            if fragment not in self._anchors[id]:
                missing = f"{shown}: {quoted(found.path)} has no such heading, block or id"
                if link.wiki or not self._anchors[id].may_be_generated(fragment):
                    return "BROKEN_ANCHOR", missing
                self._warn(file, link, f"{missing}, but a site generator may supply it")
        return None

    def _front_matter(self) -> dict[str, Fields]:
        found = files.fields(*self._reading.place, list(self._files))
        return {self._files[id].path: fields for id, fields in found.items()}

    def _warn(self, file: File, link: Link, message: str) -> None:
        self.warnings.append(
            v1.FileWarning(path=file.path, code="UNCHECKED_LINK", message=f"line {link.line}: {message}")
        )
