"""`ReadDocument`, `SearchText`, `GetStatus` and `Validate`: the indexer finds the items, and this pages them."""

from __future__ import annotations

from typing import Any

from sheaf import v1
from sheaf.contract.arguments import checked_path, checked_query, collection_name, size
from sheaf.contract.json_form import json_form
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.call_context import current_caller
from sheaf.rpc.channel import Channel
from sheaf_assembler.paging import pages
from sheaf_assembler.paging.signer import Signer

_STATUS_LISTS = {v1.STATUS_VIEW_WARNINGS: "warnings", v1.STATUS_VIEW_COLLECTIONS: "collections"}


class Browser:
    def __init__(self, indexer: Channel, signer: Signer) -> None:
        self._indexer, self._signer = indexer, signer

    def read(self, request: v1.ReadDocumentRequest) -> v1.ReadDocumentResponse:
        given, position = pages.continued(self._signer, request, internal.TextPosition, start_line=1)
        checked_path(given.path)
        for field in ("start_line", "end_line", "start_offset"):
            size(field, getattr(given, field), 0, 0)
        ask = internal.ReadTextRequest(collection=given.collection, request=given, position=position)
        ask.request.max_chars = pages.text_page_size(given.max_chars)
        found = self._indexer.call(ask, internal.ReadTextResponse)
        reply = found.reply
        reply.content, rest = pages.text_page(reply.content, found.position, ask.request.max_chars)
        reply.start_line, reply.truncated = found.position.line, rest is not None
        reply.next_cursor = self._signer.seal(given, rest) if rest else ""
        return reply

    def search(self, request: v1.SearchTextRequest) -> v1.SearchTextResponse:
        given, position = pages.continued(self._signer, request, internal.ListPosition)
        if not checked_query(given.query, "query", required=False):
            raise SheafError(Reason.TOPIC_REQUIRED, "query is empty; give the text to find")
        listed = self._list("search", given, position, pages.page_size("max_results", given.max_results))
        reply, warnings = listed.search, [without(warning) for warning in listed.search.warnings]
        del reply.warnings[:]
        self._fit(given, listed, reply, "matches")
        reply.warnings.extend(warnings)
        while reply.warnings and not pages.list_budget(given).fits(json_form(reply)):
            del reply.warnings[-1]
        return reply

    def status(self, request: v1.GetStatusRequest) -> v1.GetStatusResponse:
        given, position = pages.continued(self._signer, request, internal.ListPosition)
        listed = self._list("status", given, position, pages.page_size("page_size", given.page_size))
        self._fit(given, listed, listed.status, _STATUS_LISTS.get(given.view, "documents"))
        return listed.status

    def validate(self, request: v1.ValidateRequest) -> v1.ValidateResponse:
        given, position = pages.continued(
            self._signer, request, internal.ListPosition, view=v1.VALIDATE_VIEW_ISSUES
        )
        listed = self._list("validate", given, position, pages.page_size("page_size", given.page_size))
        self._fit(
            given,
            listed,
            listed.validate,
            "warnings" if given.view == v1.VALIDATE_VIEW_WARNINGS else "issues",
        )
        return listed.validate

    def _list(
        self, kind: str, given: Any, position: internal.ListPosition, limit: int
    ) -> internal.ListItemsResponse:
        pages.list_budget(given)  # refuses a bad cap before any work is done
        collection = collection_name(given.collection)
        ask = internal.ListItemsRequest(
            collection=collection, position=position, limit=limit, **{kind: given}
        )
        ask.visible.extend(current_caller().collections)
        return self._indexer.call(ask, internal.ListItemsResponse)

    def _fit(self, given: Any, listed: internal.ListItemsResponse, reply: Any, field: str) -> None:
        rest = listed.rest if listed.HasField("rest") else None
        pages.fit_list(self._signer, given, reply, field, listed.positions, rest)
