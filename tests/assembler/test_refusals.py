"""Each mistake in a collect request has its named error."""

import grpc
import pytest

from sheaf import v1
from tests.support.harness import error_of, reason_of
from tests.support.measures import paths_of
from tests.support.texts import notes


@pytest.fixture
def first(sheaf):
    sheaf.write(notes(3))
    return sheaf.batch("otter", max_docs=1, order=v1.ORDER_PATH)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"topic": ""}, "TOPIC_REQUIRED"),
        ({"topic": " \n"}, "TOPIC_REQUIRED"),
        ({"topic": "🧭" * 2001}, "LIMIT_EXCEEDED"),
        ({"max_output_chars": 10}, "BUDGET_TOO_SMALL"),
        ({"memory_path": "../note.md"}, "INVALID_PATH"),
        ({"filter": {"path_prefix": "notes/../.."}}, "INVALID_PATH"),
        ({"continuation_token": "수달"}, "TOKEN_INVALID"),
        ({"tokenizer": "gpt2"}, "INVALID_ARGUMENT"),
        ({"format": 9}, "INVALID_ARGUMENT"),
        ({"filter": {"modified_after": {"seconds": 2**60}}}, "INVALID_ARGUMENT"),
        *[
            ({size: -1}, "INVALID_ARGUMENT")
            for size in ("max_docs", "max_chars_per_doc", "max_output_chars", "max_tokens", "max_batches")
        ],
    ],
)
def test_a_bad_request_is_named(sheaf, fields, reason):
    sheaf.write({"a.md": "otter"})
    error = error_of(sheaf.walk, **{"topic": "otter", **fields})
    assert (error.reason, error.code) == (reason, grpc.StatusCode.INVALID_ARGUMENT)


def test_an_unknown_collection_is_named(sheaf):
    error = error_of(sheaf.walk, "otter")
    assert (error.reason, error.code) == ("COLLECTION_NOT_FOUND", grpc.StatusCode.NOT_FOUND)


def test_every_edit_of_a_token_is_refused_and_the_original_still_works(sheaf, first):
    token = first.batch.continuation_token
    edits = [token[:n] + ("B" if token[n] == "A" else "A") + token[n + 1 :] for n in range(len(token))]
    edits += [token[:-1], token[1:], token + "A", token + "=", token * 2]
    assert {reason_of(sheaf.walk, continuation_token=edit) for edit in edits} == {"TOKEN_INVALID"}
    assert paths_of([sheaf.after(first)]) == ["notes/001.md"]


@pytest.mark.parametrize(
    "change",
    [
        {"topic": "heron"},
        {"collection": "other"},
        {"scope": v1.SCOPE_ALL},
        {"order": v1.ORDER_RELEVANCE},
        {"format": v1.FORMAT_PROMPT},
        {"filter": {"tags": ["x"]}},
    ],
)
def test_a_token_fits_only_its_own_request(sheaf, first, change):
    assert reason_of(sheaf.after, first, **change) == "TOKEN_INVALID"


def test_sizes_may_change_and_defaults_may_be_spelled_out(sheaf, first):
    same = {"topic": "otter", "scope": v1.SCOPE_TOPIC, "format": v1.FORMAT_STRUCTURED}
    batch = sheaf.after(first, max_docs=5, tokenizer="estimate", quiet=True, **same)
    assert paths_of([batch]) == ["notes/001.md", "notes/002.md"]


def test_signing_keys_can_be_rotated(start, tmp_path):
    with start(tmp_path, signing_keys="old") as sheaf:
        sheaf.write(notes(2))
        first = sheaf.batch("otter", max_docs=1)
    with start(tmp_path, signing_keys="new,old") as sheaf:
        assert sheaf.after(first).batch.processed_docs == 1
    with start(tmp_path, signing_keys="new") as sheaf:
        assert reason_of(sheaf.after, first) == "TOKEN_INVALID"
