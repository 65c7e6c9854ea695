"""The one codec for continuation tokens and cursors. It does no I/O.

A token is a version letter, then in base64 an `Envelope` and its truncated HMAC. The envelope holds the request, so
that a token is enough alone, and a position in the request's answer. Of a long request it holds only a hash, and
whoever encodes it has to store the request under that hash.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
from collections.abc import Sequence

from google.protobuf.message import Message

from sheaf.errors import Reason, SheafError
from sheaf.internal.v1 import Envelope

MAX_INLINE_BYTES = 256
_VERSION = "s"
_SIGNATURE_BYTES = 10
_HASH_BYTES = 16


def signing_keys(stored: bytes, configured: Sequence[str]) -> list[bytes]:
    """The first signs and any verifies, so that a key can be rotated.

    Mixed with the store's own, a key that two stores share still makes tokens for one of them.
    """
    return [hmac.digest(stored, key.encode(), "sha256") for key in configured or [""]]


def envelope(request: Message, position: bytes, *, inline: bool = True) -> Envelope:
    """Without `inline`, even a short request is replaced by its hash."""
    encoded = request.SerializeToString(deterministic=True)
    if inline and len(encoded) <= MAX_INLINE_BYTES:
        return Envelope(request=encoded, position=position)
    return Envelope(request_hash=hashlib.sha256(encoded).digest()[:_HASH_BYTES], position=position)


def width(request: Message, position_bytes: int, *, inline: bool = True) -> int:
    """The length of a token, which a reply has to leave room for before the token is known."""
    payload_bytes = envelope(request, bytes(position_bytes), inline=inline).ByteSize()
    return len(_VERSION) + -(-4 * (payload_bytes + _SIGNATURE_BYTES) // 3)


def encode(contents: Envelope, request_type: type[Message], keys: Sequence[bytes]) -> str:
    """The token is good only for requests of that type."""
    return _signed(contents.SerializeToString(), request_type, keys[0])


def decode(token: str, request_type: type[Message], keys: Sequence[bytes]) -> Envelope:
    token = token.strip()
    try:
        payload = base64.urlsafe_b64decode(token[len(_VERSION) :] + "==")[:-_SIGNATURE_BYTES]
    except ValueError:
        payload = b""
    # Base64 has spare bits and skips stray characters, so whole spellings are compared.
    if any(hmac.compare_digest(token.encode(), _signed(payload, request_type, key).encode()) for key in keys):
        return Envelope.FromString(payload)
    raise SheafError(
        Reason.TOKEN_INVALID,
        "the token is damaged, edited, or from another call or store; copy it whole, or start again",
    )


def _signed(payload: bytes, request_type: type[Message], key: bytes) -> str:
    signature = hmac.digest(key, request_type.DESCRIPTOR.name.encode() + b"\0" + payload, "sha256")
    return _VERSION + base64.urlsafe_b64encode(payload + signature[:_SIGNATURE_BYTES]).rstrip(b"=").decode()
