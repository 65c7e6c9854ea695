"""`Validate`: broken links, anchors and front matter, and stale memory notes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from itertools import islice

from sheaf import v1
from sheaf.cancellation import checkpoint
from sheaf.errors import quoted
from sheaf.internal.v1 import ListItemsRequest, ListItemsResponse, ListPosition
from sheaf_indexer.browse import list_pages
from sheaf_indexer.browse.anchors import Anchors
from sheaf_indexer.browse.coverage import coverage_of, warnings_after
from sheaf_indexer.browse.site_paths import Fields, SitePaths
from sheaf_indexer.engine import Snapshot
from sheaf_indexer.model import link_targets
from sheaf_indexer.model.document import Hyperlink, is_markdown
from sheaf_indexer.model.filter import FacetFilter, compile_filter
from sheaf_indexer.store import contents, files, links, notes
from sheaf_indexer.store.collections import EntryKind
from sheaf_indexer.store.files import File, State

_RESULT_SECONDS = 600
_CHUNK_ITEMS = 250
_LINE_IN_WARNING = re.compile(r"\(line (\d+):")


def validate(snapshot: Snapshot, request: ListItemsRequest) -> ListItemsResponse:
    facet_filter, view = compile_filter(request.validate.filter), request.validate.view
    kind = "warnings" if view == v1.VALIDATE_VIEW_WARNINGS else "issues"
    start = request.position.seen
    end = start if view == v1.VALIDATE_VIEW_SUMMARY else start + request.limit
    skipped = start % _CHUNK_ITEMS
    names = ["summary", f"{kind}:hash", *(f"{kind}:{n}" for n in range(start - skipped, end, _CHUNK_ITEMS))]
    summary, fingerprint, *chunks = _parts(snapshot, facet_filter, names)
    list_pages.check_unchanged(request.position, fingerprint)
    listed = ListItemsResponse(validate=v1.ValidateResponse.FromString(summary))
    reply = listed.validate
    reply.page.total = reply.warning_count if kind == "warnings" else reply.issue_count
    nearby = getattr(v1.ValidateResponse.FromString(b"".join(chunks)), kind)
    getattr(reply, kind).extend(nearby[skipped : skipped + end - start])
    for seen in range(start + 1, min(end, reply.page.total) + 1):
        listed.positions.add(seen=seen, fingerprint=fingerprint)
    if listed.positions and end < reply.page.total:
        listed.rest.CopyFrom(listed.positions[-1])
    return listed


def _parts(snapshot: Snapshot, facet_filter: FacetFilter, names: list[str]) -> list[bytes]:
    """A run is cached in parts, so that a page costs the same however many issues there are."""
    cache, scope = snapshot.engine.cache, hashlib.sha256(repr(facet_filter).encode()).hexdigest()
    key = f"validate3:{snapshot.revision}:{snapshot.collection.revisions[EntryKind.NOTES]}:{scope}"
    cached = [part for name in names if (part := cache.get(f"{key}:{name}")) is not None]
    if len(cached) == len(names):
        return cached
    parts = _split(_whole_run(snapshot, facet_filter))
    for name, part in parts.items():
        cache.put(f"{key}:{name}", part, _RESULT_SECONDS)
    return [parts.get(name, b"") for name in names]


def _split(result: v1.ValidateResponse) -> dict[str, bytes]:
    parts = {}
    for kind in ("issues", "warnings"):
        items = getattr(result, kind)
        parts[f"{kind}:hash"] = hashlib.sha256(b"".join(i.SerializeToString() for i in items)).digest()[:6]
        # One empty chunk follows, because the last page may reach past the end.
        for start in range(0, len(items) + _CHUNK_ITEMS, _CHUNK_ITEMS):
            chunk = v1.ValidateResponse(**{kind: items[start : start + _CHUNK_ITEMS]})
            parts[f"{kind}:{start}"] = chunk.SerializeToString()
        del items[:]
    return parts | {"summary": result.SerializeToString()}


def _whole_run(snapshot: Snapshot, facet_filter: FacetFilter) -> v1.ValidateResponse:
    check, coverage = _Check(snapshot, facet_filter), coverage_of(snapshot, facet_filter)
    issues = list(islice(check.issues(), list_pages.MAX_RESULTS + 1))
    # Broken front matter is among the issues.
    stored = warnings_after(snapshot, facet_filter, ListPosition())
    warnings = [warning for warning, _ in stored if warning.code != "FRONT_MATTER"]
    warnings = sorted(warnings + check.warnings, key=lambda warning: warning.path)
    result = v1.ValidateResponse(
        revision=snapshot.revision,
        ok=not issues,
        issues=issues[: list_pages.MAX_RESULTS],
        warnings=[*warnings, *coverage.media][: list_pages.MAX_RESULTS],
        scan=coverage.scan,
    )
    result.scan.complete = len(issues) <= list_pages.MAX_RESULTS
    result.issue_count, result.warning_count = len(result.issues), len(result.warnings)
    return result


class _Check:
    def __init__(self, snapshot: Snapshot, facet_filter: FacetFilter) -> None:
        self._snapshot, self._facet_filter = snapshot, facet_filter
        self._files = {file.id: file for file in files.present(*snapshot.scope)}
        self._resolved = links.resolutions(*snapshot.scope)
        self._anchors: dict[int, Anchors] = {}
        self._site = SitePaths((file.path for file in self._files.values()), self._front_matter)
        self.warnings: list[v1.FileWarning] = []

    def issues(self) -> Iterator[v1.Issue]:
        scope = self._snapshot.scope
        for id in files.ids_in_path_order(*scope, self._facet_filter):
            checkpoint()
            file = self._files[id]
            for code, message in file.warnings:
                if code == "FRONT_MATTER":
                    line = _LINE_IN_WARNING.search(message)
                    yield v1.Issue(
                        path=file.path, line=int(line[1]) if line else 1, code=code, message=message
                    )
            for link in contents.outline(*scope, id).links:
                checkpoint()
                if problem := self._problem(file, link):
                    yield v1.Issue(path=file.path, line=link.line, code=problem[0], message=problem[1])
        for note in [] if self._facet_filter else notes.every(*scope):
            checkpoint()
            hashes = notes.source_hashes(*scope, note)
            for path, remembered in note.sources.items():
                if not hashes.get(path, b"").hex().startswith(remembered):
                    fate = "has changed" if path in hashes else "is gone"
                    message = f"its source {quoted(path)} {fate}; collect again to renew the note"
                    yield v1.Issue(path=note.path, line=1, code="STALE_MEMORY", message=message)

    def _problem(self, file: File, link: Hyperlink) -> tuple[str, str] | None:
        target, fragment = link_targets.split_destination(link.destination, link.wiki)
        id = self._resolved.get((file.id, target, link.wiki)) if target else file.id
        shown = quoted(f"[[{link.destination}]]" if link.wiki else link.destination)
        if id is None:
            path = link_targets.local_path(file.path, target)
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
                self._anchors[id] = Anchors(contents.outline(*self._snapshot.scope, id))
            if fragment not in self._anchors[id]:
                missing = f"{shown}: {quoted(found.path)} has no such heading, block or id"
                if link.wiki or not self._anchors[id].may_be_generated(fragment):
                    return "BROKEN_ANCHOR", missing
                self._warn(file, link, f"{missing}, but a site generator may supply it")
        return None

    def _front_matter(self) -> dict[str, Fields]:
        found = contents.fields(*self._snapshot.scope, list(self._files))
        return {self._files[id].path: fields for id, fields in found.items()}

    def _warn(self, file: File, link: Hyperlink, message: str) -> None:
        self.warnings.append(
            v1.FileWarning(path=file.path, code="UNCHECKED_LINK", message=f"line {link.line}: {message}")
        )
