"""The one codec for continuation tokens and cursors. It does no I/O.

A token is a version letter, then in base64 an `Envelope` and its truncated HMAC. The envelope holds the request, so
that a token is enough alone, and a position in the request's answer. Of a long request it holds only a hash, and
whoever encodes it has to store the request under that hash.

Under a token cap the same bytes may be spelt as a decimal number. OpenAI's tokenizers take any three digits as one
token, so its cost is known beforehand, and is about half of what base64 may cost.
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
_BASE64, _DECIMAL = "s", "d"
_SIGNATURE_BYTES = 10
_HASH_BYTES = 16
# Python refuses to spell a number of over 4,300 digits.
_MOST_CHARS = 4096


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


def longest(request: Message, position_bytes: int, *, inline: bool = True, decimal: bool = False) -> str:
    """A stand-in for a token, which a reply has to leave room for before the token is known."""
    payload_bytes = envelope(request, bytes(position_bytes), inline=inline).ByteSize()
    return _spelt(bytes(payload_bytes + _SIGNATURE_BYTES), decimal=decimal)


def encode(
    contents: Envelope, request_type: type[Message], keys: Sequence[bytes], *, decimal: bool = False
) -> str:
    """The token is good only for requests of that type."""
    return _spelt(_signed(contents.SerializeToString(), request_type, keys[0]), decimal=decimal)


def decode(token: str, request_type: type[Message], keys: Sequence[bytes]) -> Envelope:
    token = token.strip()
    decimal = token.startswith(_DECIMAL)
    try:
        payload = (_from_decimal if decimal else _from_base64)(token[1:_MOST_CHARS])[:-_SIGNATURE_BYTES]
    except (ValueError, OverflowError):
        payload = b""
    # Both decoders skip stray characters, and base64 has spare bits, so whole spellings are compared.
    spellings = (_spelt(_signed(payload, request_type, key), decimal=decimal) for key in keys)
    if any(hmac.compare_digest(token.encode(), spelling.encode()) for spelling in spellings):
        return Envelope.FromString(payload)
    raise SheafError(
        Reason.TOKEN_INVALID,
        "the token is damaged, edited, or from another call or store; copy it whole, or start again",
    )


def _signed(payload: bytes, request_type: type[Message], key: bytes) -> bytes:
    signature = hmac.digest(key, request_type.DESCRIPTOR.name.encode() + b"\0" + payload, "sha256")
    return payload + signature[:_SIGNATURE_BYTES]


def _spelt(data: bytes, *, decimal: bool) -> str:
    """The length depends only on that of `data`."""
    if decimal:
        return _DECIMAL + str(int.from_bytes(b"\1" + data)).zfill(len(str(2 << 8 * len(data))))
    return _BASE64 + base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def _from_decimal(text: str) -> bytes:
    number = int(text)
    return number.to_bytes((number.bit_length() + 7) // 8)[1:]


def _from_base64(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")
