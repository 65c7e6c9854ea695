import pytest
from hypothesis import given
from hypothesis import strategies as st

from sheaf import SheafError, v1
from sheaf.contract import cursor
from sheaf_assembler.budget.tokenizers import counter

KEYS, Request = [b"new", b"old"], v1.SearchTextRequest


@given(st.text(max_size=300), st.binary(max_size=40), st.booleans(), st.booleans())
def test_a_token_decodes_to_its_contents_and_has_the_width_that_was_foretold(
    query, position, inline, decimal
):
    envelope = cursor.envelope(request := Request(query=query), position, inline=inline)
    token = cursor.encode(envelope, Request, KEYS[1:], decimal=decimal)
    assert cursor.decode(token, Request, KEYS) == envelope
    assert len(token) == len(cursor.longest(request, len(position), inline=inline, decimal=decimal))
    assert bool(envelope.request_hash) == (not inline or request.ByteSize() > cursor.MAX_INLINE_BYTES)


@pytest.mark.parametrize("tokenizer", ["o200k_base", "cl100k_base"])
def test_any_three_digits_are_one_token(tokenizer):
    groups = [f"{number:0{width}}" for width in (1, 2, 3) for number in range(10**width)]
    assert set(map(counter(tokenizer), groups)) == {1}
    assert counter(tokenizer)("".join(groups[110:])) == 1000


@pytest.mark.parametrize("decimal", [False, True])
def test_a_token_that_is_edited_or_of_another_call_or_key_is_refused(decimal):
    token = cursor.encode(cursor.envelope(Request(query="kiln"), b"12"), Request, KEYS, decimal=decimal)
    edited = [token[:n] + "12"[token[n] == "1"] + token[n + 1 :] for n in range(len(token))]
    edited += ["d", "d-5", "d0", f"{token[:5]}_{token[5:]}", "d" + "9" * 5000]
    wrong = [(token, v1.GetStatusRequest, KEYS), (token, Request, KEYS[1:]), (token[:-1], Request, KEYS)]
    for arguments in [*wrong, *((each, Request, KEYS) for each in edited)]:
        with pytest.raises(SheafError, match="TOKEN_INVALID"):
            cursor.decode(*arguments)
