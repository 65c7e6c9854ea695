"""The I/O around the cursor codec: fetches the store's signing key, and stores and loads long requests."""

from __future__ import annotations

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

# The store may be swapped under a running assembler.
_KEY_SECONDS = 30


class Signer:
    def __init__(self, indexer: Channel, configured_keys: Sequence[str] = ()) -> None:
        self._indexer, self._configured = indexer, configured_keys
        self._keys: list[bytes] = []
        self._fetched = 0.0

    def seal(self, request: Message, position: Message, *, inline: bool = True, decimal: bool = False) -> str:
        envelope = cursor.envelope(request, position.SerializeToString(), inline=inline)
        if envelope.request_hash:
            put = internal.PutSettingsRequest(
                collection=getattr(request, "collection", ""),
                request_hash=envelope.request_hash,
                settings=request.SerializeToString(deterministic=True),
            )
            self._indexer.call(put, internal.PutSettingsResponse)
        return cursor.encode(envelope, type(request), self._current_keys(), decimal=decimal)

    def open(self, token: str, request_type: type[Request], state_type: type[State]) -> tuple[Request, State]:
        keys = self._current_keys()
        try:
            envelope = cursor.decode(token, request_type, keys)
        except SheafError:
            envelope = cursor.decode(token, request_type, self._current_keys(0))
        if envelope.request_hash:
            get = internal.GetSettingsRequest(request_hash=envelope.request_hash)
            envelope.request = self._indexer.call(get, internal.GetSettingsResponse).settings
        request = request_type.FromString(envelope.request)
        admit_resumed(request)
        return request, state_type.FromString(envelope.position)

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
