"""The assembler's tokens and cursors: a request and a place in its answer, signed."""

from __future__ import annotations

import hashlib
import time
from collections.abc import Collection, Sequence
from typing import TypeVar

from google.protobuf.message import Message

from sheaf.contract import cursor
from sheaf.contract.messages import without
from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.call_context import admit_resumed
from sheaf.rpc.channel import Channel

Request = TypeVar("Request", bound=Message)
State = TypeVar("State", bound=Message)

MAX_INLINE_BYTES = 256
_DIGEST_BYTES = 16
# The store may be swapped under a running assembler.
_KEY_SECONDS = 30


def token_width(settings: bytes, state_bytes: int, *, inline: bool) -> int:
    return cursor.width(_envelope(settings, bytes(state_bytes), inline=inline).ByteSize())


def _envelope(settings: bytes, state: bytes, *, inline: bool) -> internal.Envelope:
    if inline and len(settings) <= MAX_INLINE_BYTES:
        return internal.Envelope(settings=settings, state=state)
    return internal.Envelope(request_hash=hashlib.sha256(settings).digest()[:_DIGEST_BYTES], state=state)


class Signer:
    def __init__(self, indexer: Channel, configured_keys: Sequence[str] = ()) -> None:
        self._indexer, self._configured = indexer, configured_keys
        self._keys: list[bytes] = []
        self._fetched = 0.0

    def seal(self, request: Message, state: Message, *, inline: bool = True) -> str:
        settings = request.SerializeToString(deterministic=True)
        envelope = _envelope(settings, state.SerializeToString(), inline=inline)
        if envelope.request_hash:
            collection = getattr(request, "collection", "")
            put = internal.PutSettingsRequest(
                collection=collection, request_hash=envelope.request_hash, settings=settings
            )
            self._indexer.call(put, internal.PutSettingsResponse)
        return cursor.encode(envelope.SerializeToString(), type(request), self._current_keys())

    def open(self, token: str, request_type: type[Request], state_type: type[State]) -> tuple[Request, State]:
        keys = self._current_keys()
        try:
            payload = cursor.decode(token, request_type, keys)
        except SheafError:
            payload = cursor.decode(token, request_type, self._current_keys(0))
        envelope = internal.Envelope.FromString(payload)
        settings = envelope.settings
        if envelope.request_hash:
            get = internal.GetSettingsRequest(request_hash=envelope.request_hash)
            settings = self._indexer.call(get, internal.GetSettingsResponse).settings
        request = request_type.FromString(settings)
        admit_resumed(request)
        return request, state_type.FromString(envelope.state)

    def _current_keys(self, max_age: float = _KEY_SECONDS) -> list[bytes]:
        if not self._keys or time.monotonic() - self._fetched >= max_age:
            stored = self._indexer.call(internal.GetSigningKeyRequest(), internal.GetSigningKeyResponse).key
            self._keys = cursor.signing_keys(stored, self._configured)
            self._fetched = time.monotonic()
        return self._keys


def resumed(given: Request, remembered: Request, effective: Request, changeable: Collection[str]) -> Request:
    """`remembered` with the changes that `given` may make. `effective` is it with its defaults filled in."""
    merged = without(remembered)
    for field, value in given.ListFields():
        if field.name in changeable:
            setattr(merged, field.name, value)
        elif value != getattr(effective, field.name) and not (
            isinstance(value, Message) and not value.ByteSize()
        ):
            raise SheafError(
                Reason.TOKEN_INVALID,
                f"the token is from a request with another {field.name}; leave {field.name} out, or start again",
            )
    return merged
