"""Answers one MCP tool call, as the texts that the model receives."""

from __future__ import annotations

import json
from typing import Any

from sheaf import v1
from sheaf.contract import event_checks
from sheaf.contract.arguments import MAX_REPLY_BYTES
from sheaf.contract.batch_notes import corrections_note, is_withheld
from sheaf.contract.lenient_json import message_from, plain_form
from sheaf.contract.memory_note import MAX_REASON_CHARS
from sheaf.errors import Reason, SheafError, quoted
from sheaf.rpc.auth import ANY_COLLECTION, Caller
from sheaf.rpc.call_context import on_behalf_of
from sheaf.text.strings import shortened, to_json
from sheaf_app.gateways.mcp.arguments import without_empty
from sheaf_app.gateways.mcp.backend import Backend
from sheaf_app.gateways.mcp.tools import Tool

# Long enough to index a small folder, so that its first result is complete.
_INDEXING_WAIT_SECONDS = 2.0
_TOKEN_LABEL = "\n\ncontinuationToken: "
_NOTHING, _NOTHING_PASSES = "Nothing matches.", "The filter matches no document."
_NOTHING_SURE = "Nothing is sure enough."
_CONFIDENCE = "\n\nconfidence: {:.2f}"
_NOTE_FAILED = "\n\nMemory note not written: "
# Leaves room for the JSON-RPC envelope. The text is measured with all but ASCII escaped, as over HTTP.
_RESULT_BYTES = MAX_REPLY_BYTES - 1024
_USUAL_TOKENS, _SHORT_NOTICE_CHARS = 500, 80
_LOWERED = {"max_chars": 30_000, "max_output_chars": 30_000, "limit": 20, "max_tokens": 8000}


def answer(client: Backend, caller: Caller, tool: Tool, arguments: dict[str, Any]) -> list[str]:
    request: Any = message_from(tool.request, without_empty(tool.request.DESCRIPTOR, arguments))
    if isinstance(request, v1.ListSessionsRequest) and not request.cursor:
        event_checks.user_id(request.user_id)  # without one, it would list everyone's
    if client.collection:
        if request.collection not in ("", client.collection):
            problem = f"this server offers only {quoted(client.collection)}; leave collection out"
            raise SheafError(Reason.PERMISSION_DENIED, problem)
        request.collection = client.collection
        caller = caller.within(Caller("", frozenset([client.collection]), may_write=True))
    elif len(caller.collections) == 1 and ANY_COLLECTION not in caller.collections:
        request.collection = request.collection or min(caller.collections)
    of_sessions = tool.group in ("sessions", "users") and tool.request is not v1.RetrieveRequest
    sources = getattr(request, "sources", ())
    notice = "" if of_sessions and not sources else client.notice(_INDEXING_WAIT_SECONDS)
    try:
        text, notice = _fitted(client, caller, request, notice)
        if len(json.dumps(text)) > _RESULT_BYTES:
            setattr(request, tool.size, _LOWERED[tool.size])
            if isinstance(request, v1.LoadMemoryRequest):
                request.quiet = request.include_note
            text = _result(client, caller, request, notice)
    except SheafError as error:
        # Until the first files are indexed, "not found" means "not yet".
        if notice and error.reason == Reason.COLLECTION_NOT_FOUND:
            return [notice]
        raise SheafError(error.reason, f"{error.message}. {notice}".strip()) from None
    return [text, notice] if notice else [text]


def _fitted(client: Backend, caller: Caller, request: Any, notice: str) -> tuple[str, str]:
    """The result and its notice. A usual budget that has no room for JSON gets a prompt, and a short notice."""
    try:
        return _result(client, caller, request, notice), notice
    except SheafError as error:
        if error.reason != Reason.BUDGET_TOO_SMALL or not isinstance(request, v1.CollectContextRequest):
            raise
        if 0 < request.max_tokens < _USUAL_TOKENS or 0 < request.max_output_chars < 4 * _USUAL_TOKENS:
            raise
    request.format, request.quiet, notice = v1.FORMAT_PROMPT, False, shortened(notice, _SHORT_NOTICE_CHARS)
    return _result(client, caller, request, notice), notice


def _result(client: Backend, caller: Caller, request: Any, notice: str) -> str:
    with on_behalf_of(caller):
        if isinstance(request, v1.CollectContextRequest):
            return _batch(client, request, notice)
        form = plain_form(client.call(request))
    if isinstance(request, v1.BuildPromptRequest):
        form.pop("messages", None)  # they duplicate the prompt
    return to_json(form)


def _batch(client: Backend, request: v1.CollectContextRequest, notice: str) -> str:
    """The assembler leaves room for all that is added here, so the cap holds on the whole result."""
    # A resumed walk may write a note without this request saying so.
    may_fail = request.continuation_token or request.memory_mode > v1.MEMORY_MODE_RESPONSE_ONLY
    request.reserved_chars = (
        len(_TOKEN_LABEL + _CONFIDENCE.format(0))
        + len(notice)
        + 2
        + (len(_NOTE_FAILED) + MAX_REASON_CHARS if may_fail else 0)
    )
    fields: Any = plain_form(request) | {"maxBatches": 1}
    (batch,) = client.collect(**fields)
    if not batch.prompt and (batch.documents or request.format != v1.FORMAT_PROMPT):
        return to_json(plain_form(batch))
    failure = batch.memory_write.reason and _NOTE_FAILED + batch.memory_write.reason
    token = batch.batch.continuation_token
    nothing = _NOTHING_PASSES if batch.batch.filter_matches_nothing else _NOTHING
    nothing = _NOTHING_SURE if is_withheld(request, batch.batch) else nothing
    notes = (
        corrections_note(batch.batch) + _CONFIDENCE.format(batch.batch.confidence)
        if batch.batch.matched_total
        else ""
    )
    return (batch.prompt or nothing) + notes + failure + (token and _TOKEN_LABEL + token)
