import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf import SheafError, v1
from sheaf.contract import cursor

KEYS, Request = [b"new", b"old"], v1.SearchTextRequest


@given(st.text(max_size=300), st.binary(max_size=40), st.booleans())
def test_a_token_decodes_to_its_contents_and_has_the_width_that_was_foretold(query, position, inline):
    envelope = cursor.envelope(request := Request(query=query), position, inline=inline)
    token = cursor.encode(envelope, Request, KEYS[1:])
    assert cursor.decode(token, Request, KEYS) == envelope
    assert len(token) == cursor.width(request, len(position), inline=inline)
    assert bool(envelope.request_hash) == (not inline or request.ByteSize() > cursor.MAX_INLINE_BYTES)


def test_a_token_that_is_edited_or_of_another_call_or_key_is_refused():
    token = cursor.encode(cursor.envelope(Request(query="kiln"), b"12"), Request, KEYS)
    edited = [token[:n] + "AB"[token[n] == "A"] + token[n + 1 :] for n in range(len(token))]
    wrong = [(token, v1.GetStatusRequest, KEYS), (token, Request, KEYS[1:]), (token[:-1], Request, KEYS)]
    for arguments in [*wrong, *((each, Request, KEYS) for each in edited)]:
        with pytest.raises(SheafError, match="TOKEN_INVALID"):
            cursor.decode(*arguments)
