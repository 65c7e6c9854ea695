"""Spells and signs every continuation token and cursor. It does no I/O."""

from __future__ import annotations

import base64
import hmac
from collections.abc import Sequence

from google.protobuf.message import Message

from sheaf.errors import Reason, SheafError

_VERSION = "s"
_SIGNATURE_BYTES = 10


def signing_keys(stored: bytes, configured: Sequence[str]) -> list[bytes]:
    """The first signs and any verifies, so that a key can be rotated.

    Mixed with the store's own, a key that two stores share still makes tokens for one of them.
    """
    return [hmac.digest(stored, key.encode(), "sha256") for key in configured or [""]]


def width(payload_bytes: int) -> int:
    return len(_VERSION) + -(-4 * (payload_bytes + _SIGNATURE_BYTES) // 3)


def encode(payload: bytes, request_type: type[Message], keys: Sequence[bytes]) -> str:
    """The token is good only for requests of that type."""
    signature = hmac.digest(keys[0], request_type.DESCRIPTOR.name.encode() + b"\0" + payload, "sha256")
    return _VERSION + base64.urlsafe_b64encode(payload + signature[:_SIGNATURE_BYTES]).rstrip(b"=").decode()


def decode(token: str, request_type: type[Message], keys: Sequence[bytes]) -> bytes:
    token = token.strip()
    try:
        payload = base64.urlsafe_b64decode(token[len(_VERSION) :] + "==")[:-_SIGNATURE_BYTES]
    except ValueError:
        payload = b""
    # Base64 has spare bits and skips stray characters, so whole spellings are compared.
    if any(
        hmac.compare_digest(token.encode(), encode(payload, request_type, [key]).encode()) for key in keys
    ):
        return payload
    raise SheafError(
        Reason.TOKEN_INVALID,
        "the token is damaged, edited, or from another call or store; copy it whole, or start again",
    )
