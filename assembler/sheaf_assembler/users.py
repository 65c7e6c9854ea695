"""Checks and stores users' facts, pages through them, and has users erased."""

from __future__ import annotations

from unicodedata import normalize

from sheaf import v1
from sheaf.contract import event_checks
from sheaf.contract.arguments import microseconds, size
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.channel import Channel
from sheaf_assembler.paging import pages
from sheaf_assembler.paging.signer import Signer

_PAGE_SIZE = 100


class Users:
    def __init__(self, indexer: Channel, signer: Signer) -> None:
        self._indexer, self._signer = indexer, signer

    def put_fact(self, request: v1.PutFactRequest) -> v1.PutFactResponse:
        user_id = event_checks.user_id(request.user_id)
        fact = v1.Fact(
            key=_key(request.key),
            text=request.text,
            pinned=request.pinned,
            source_session_id=request.source_session_id,
            source_sequence=request.source_sequence,
        )
        if not fact.text.strip():
            raise SheafError(Reason.INVALID_ARGUMENT, "text is empty; give the statement, or delete the fact")
        if fact.source_sequence and not fact.source_session_id:
            raise SheafError(Reason.INVALID_ARGUMENT, "source_sequence needs source_session_id; give both")
        if request.HasField("expire_time"):
            fact.expire_time.FromMicroseconds(microseconds("expire_time", request.expire_time))
        ask = internal.SaveFactRequest(collection=request.collection, user_id=user_id, fact=fact)
        return self._indexer.call(ask, internal.SaveFactResponse).reply

    def facts(self, request: v1.ListFactsRequest) -> v1.ListFactsResponse:
        given, position = pages.continued(self._signer, request, internal.ListPosition)
        limit = size("page_size", given.page_size, _PAGE_SIZE, _PAGE_SIZE)
        scan = internal.ScanFactsRequest(
            collection=given.collection,
            user_id=event_checks.user_id(given.user_id),
            include_history=given.include_history,
            after_key=position.fingerprint.decode(),
            after_id=position.id,
            limit=limit + 1,
        )
        found = self._indexer.call(scan, internal.ScanFactsResponse)
        positions = [
            internal.ListPosition(fingerprint=fact.key.encode(), id=id)
            for fact, id in zip(found.reply.facts, found.ids, strict=True)
        ]
        pages.fit_first(self._signer, given, found.reply, "facts", positions, limit)
        return found.reply

    def delete_fact(self, request: v1.DeleteFactRequest) -> v1.DeleteFactResponse:
        ask = internal.EraseFactRequest(
            collection=request.collection,
            user_id=event_checks.user_id(request.user_id),
            key=_key(request.key),
        )
        self._indexer.call(ask, internal.EraseFactResponse)
        return v1.DeleteFactResponse()

    def forget(self, request: v1.ForgetUserRequest) -> v1.ForgetUserResponse:
        ask = internal.EraseUserRequest(
            collection=request.collection, user_id=event_checks.user_id(request.user_id)
        )
        return self._indexer.call(ask, internal.EraseUserResponse).reply


def _key(key: str) -> str:
    """Composed, so that a key from a Mac supersedes the same one from elsewhere."""
    return event_checks.required_name("key", normalize("NFC", key.strip()), "fact")
