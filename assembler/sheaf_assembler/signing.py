"""Every continuation token and cursor: a request and a place in its answer, signed."""

from __future__ import annotations

import base64
import hashlib
import hmac
import time
from collections.abc import Collection, Sequence
from typing import TypeVar

from google.protobuf.message import Message

from sheaf.errors import Reason, SheafError
from sheaf.internal import v1 as internal
from sheaf.rpc.calls import current_caller
from sheaf.rpc.link import Link

Request = TypeVar("Request", bound=Message)
State = TypeVar("State", bound=Message)

MAX_INLINE_BYTES = 256
_VERSION = "s"
_SIGNATURE_BYTES = 10
_DIGEST_BYTES = 16
_MAX_TOKEN_CHARS = 2000
# The store may be swapped under a running assembler.
_KEY_SECONDS = 30


def token_width(settings: bytes, state_bytes: int, *, inline: bool) -> int:
    envelope = _envelope(settings, bytes(state_bytes), inline=inline)
    return len(_VERSION) + -(-4 * (envelope.ByteSize() + _SIGNATURE_BYTES) // 3)


def _envelope(settings: bytes, state: bytes, *, inline: bool) -> internal.Envelope:
    if inline and len(settings) <= MAX_INLINE_BYTES:
        return internal.Envelope(settings=settings, state=state)
    return internal.Envelope(settings_digest=hashlib.sha256(settings).digest()[:_DIGEST_BYTES], state=state)


def _spelled(data: bytes) -> str:
    return _VERSION + base64.urlsafe_b64encode(data).rstrip(b"=").decode()


class Signer:
    """The first of `configured_keys` signs and any verifies, so that a key can be rotated."""

    def __init__(self, indexer: Link, configured_keys: Sequence[str] = ()) -> None:
        self._indexer = indexer
        self._configured = [key.encode() for key in configured_keys] or [b""]
        self._keys: list[bytes] = []
        self._fetched = 0.0

    def seal(self, request: Message, state: Message, *, inline: bool = True) -> str:
        settings = request.SerializeToString(deterministic=True)
        envelope = _envelope(settings, state.SerializeToString(), inline=inline)
        if envelope.settings_digest:
            collection = getattr(request, "collection", "")
            put = internal.PutSettingsRequest(
                collection=collection, digest=envelope.settings_digest, settings=settings
            )
            self._indexer.call(put, internal.PutSettingsResponse)
        payload = envelope.SerializeToString()
        return _spelled(payload + _signature(self._current_keys()[0], type(request), payload))

    def open(self, token: str, request_type: type[Request], state_type: type[State]) -> tuple[Request, State]:
        token = token.strip()
        try:
            data = base64.urlsafe_b64decode(token[len(_VERSION) : _MAX_TOKEN_CHARS] + "==")
        except ValueError:
            data = b""
        payload, signature = data[:-_SIGNATURE_BYTES], data[-_SIGNATURE_BYTES:]

        def signed(keys: list[bytes]) -> bool:
            return any(hmac.compare_digest(signature, _signature(key, request_type, payload)) for key in keys)

        # Base64 has spare bits and skips stray characters, so the spelling is checked too.
        if _spelled(data) != token or not (signed(self._current_keys()) or signed(self._current_keys(0))):
            raise SheafError(
                Reason.TOKEN_INVALID,
                "the token is damaged, edited, or from another call or store; copy it whole, or start again",
            )
        envelope = internal.Envelope.FromString(payload)
        settings = envelope.settings
        if envelope.settings_digest:
            get = internal.GetSettingsRequest(digest=envelope.settings_digest)
            settings = self._indexer.call(get, internal.GetSettingsResponse).settings
        request = request_type.FromString(settings)
        current_caller().check(request)  # a token grants no access
        return request, state_type.FromString(envelope.state)

    def _current_keys(self, max_age: float = _KEY_SECONDS) -> list[bytes]:
        if not self._keys or time.monotonic() - self._fetched >= max_age:
            stored = self._indexer.call(internal.GetSigningKeyRequest(), internal.GetSigningKeyResponse).key
            # Mixed with the store's own, a key that two stores share still makes tokens for one of them.
            self._keys = [hmac.digest(stored, key, "sha256") for key in self._configured]
            self._fetched = time.monotonic()
        return self._keys


def _signature(key: bytes, request_type: type[Message], payload: bytes) -> bytes:
    return hmac.digest(key, request_type.DESCRIPTOR.name.encode() + b"\0" + payload, "sha256")[
        :_SIGNATURE_BYTES
    ]


def without(request: Request, *names: str) -> Request:
    copy = type(request)()
    copy.CopyFrom(request)
    copy.DiscardUnknownFields()
    for name in names:
        copy.ClearField(name)
    return copy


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
