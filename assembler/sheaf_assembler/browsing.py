"""Reading, searching, listing and checking: the indexer finds, and this pages."""

from __future__ import annotations

from typing import Any

from sheaf import v1
from sheaf.arguments import checked_path, checked_query, collection_name, size
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.calls import current_caller
from sheaf.rpc.link import Link
from sheaf.text import json_form
from sheaf_assembler import paging
from sheaf_assembler.signing import Signer, without

_STATUS_LISTS = {v1.STATUS_VIEW_WARNINGS: "warnings", v1.STATUS_VIEW_COLLECTIONS: "collections"}


class Browser:
    def __init__(self, indexer: Link, signer: Signer) -> None:
        self._indexer, self._signer = indexer, signer

    def read(self, request: v1.ReadDocumentRequest) -> v1.ReadDocumentResponse:
        given, place = paging.continued(self._signer, request, internal.TextPlace, start_line=1)
        checked_path(given.path)
        for field in ("start_line", "end_line", "start_offset"):
            size(field, getattr(given, field), 0, 0)
        ask = internal.ReadTextRequest(collection=given.collection, request=given, place=place)
        ask.request.max_chars = paging.text_page_size(given.max_chars)
        found = self._indexer.call(ask, internal.ReadTextResponse)
        reply = found.reply
        reply.content, rest = paging.text_page(reply.content, found.place, ask.request.max_chars)
        reply.start_line, reply.truncated = found.place.line, rest is not None
        reply.next_cursor = self._signer.seal(given, rest) if rest else ""
        return reply

    def search(self, request: v1.SearchTextRequest) -> v1.SearchTextResponse:
        given, place = paging.continued(self._signer, request, internal.ListPlace)
        if not checked_query(given.query, "query", required=False):
            raise SheafError(Reason.TOPIC_REQUIRED, "query is empty; give the text to find")
        listed = self._list("search", given, place, paging.page_size("max_results", given.max_results))
        reply, warnings = listed.search, [without(warning) for warning in listed.search.warnings]
        del reply.warnings[:]
        self._fit(given, listed, reply, "matches")
        reply.warnings.extend(warnings)
        while reply.warnings and not paging.list_budget(given).fits(json_form(reply)):
            del reply.warnings[-1]
        return reply

    def status(self, request: v1.GetStatusRequest) -> v1.GetStatusResponse:
        given, place = paging.continued(self._signer, request, internal.ListPlace)
        listed = self._list("status", given, place, paging.page_size("page_size", given.page_size))
        self._fit(given, listed, listed.status, _STATUS_LISTS.get(given.view, "documents"))
        return listed.status

    def validate(self, request: v1.ValidateRequest) -> v1.ValidateResponse:
        given, place = paging.continued(
            self._signer, request, internal.ListPlace, view=v1.VALIDATE_VIEW_ISSUES
        )
        listed = self._list("validate", given, place, paging.page_size("page_size", given.page_size))
        self._fit(
            given,
            listed,
            listed.validate,
            "warnings" if given.view == v1.VALIDATE_VIEW_WARNINGS else "issues",
        )
        return listed.validate

    def _list(
        self, kind: str, given: Any, place: internal.ListPlace, limit: int
    ) -> internal.ListItemsResponse:
        paging.list_budget(given)  # refuses a bad cap before any work is done
        collection = collection_name(given.collection)
        ask = internal.ListItemsRequest(collection=collection, place=place, limit=limit, **{kind: given})
        ask.visible.extend(current_caller().collections)
        return self._indexer.call(ask, internal.ListItemsResponse)

    def _fit(self, given: Any, listed: internal.ListItemsResponse, reply: Any, field: str) -> None:
        rest = listed.rest if listed.HasField("rest") else None
        paging.fit_list(self._signer, given, reply, field, listed.places, rest)
