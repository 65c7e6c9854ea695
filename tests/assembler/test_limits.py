"""Every list and string of a request has a limit, which is checked before any work."""

import pytest
from google.protobuf.descriptor import FieldDescriptor

from sheaf import v1
from sheaf.contract import limits
from sheaf.rpc import method_policy
from tests.support.harness import error_of, reason_of


def fields_under(message):
    for field in message.fields:
        yield field
        if field.message_type and not field.message_type.GetOptions().map_entry:
            yield from fields_under(field.message_type)


def test_no_list_or_string_of_the_contract_lacks_a_limit():
    requests = [
        method.input_type for service in method_policy.public_services() for method in service.methods
    ]
    fields = {field for request in requests for field in fields_under(request)}
    lists = [field for field in fields if field.is_repeated]
    strings = [f for f in fields if f.type in (FieldDescriptor.TYPE_STRING, FieldDescriptor.TYPE_BYTES)]
    assert len(lists) > 5
    assert [field.full_name for field in strings if not limits.limit_of(field)] == []
    assert [field.full_name for field in lists if not (limits.limit_of(field) or limits.Limit()).items] == []


def event(**fields):
    return {"session_id": "s", "events": [{"role": "user", "content": "Hello", **fields}]}


# The method, the field that the refusal names, the limit, and the request's fields at a given size.
CASES = [
    ("WriteDocuments", "writes", 10_000, lambda n: {"writes": [{}] * n}),
    ("FindCandidates", "tags", 100, lambda n: {"query": "a", "filter": {"tags": ["a"] * n}}),
    ("GetStatus", "fields", 100, lambda n: {"filter": {"fields": {f"k{i}": "v" for i in range(n)}}}),
    ("SearchText", "filter", 65_536, lambda n: {"query": "a", "filter": {"tags": ["a" * (n - 4)]}}),
    ("Retrieve", "sources", 100, lambda n: {"query": "a", "sources": [v1.SOURCE_DOCUMENTS] * n}),
    ("ListEvents", "roles", 100, lambda n: {"session_id": "s", "roles": ["user"] * n}),
    ("AppendEvents", "events", 1000, lambda n: {"session_id": "s", "events": event()["events"] * n}),
    ("AppendEvents", "event_id", 256, lambda n: event(event_id="e" * n)),
    ("AppendEvents", "metadata", 10_000, lambda n: event(metadata={str(i): "" for i in range(n)})),
]


@pytest.mark.parametrize(("method", "name", "limit", "fields"), CASES, ids=[case[1] for case in CASES])
def test_a_request_passes_at_a_limit_and_is_refused_by_name_one_past_it(sheaf, method, name, limit, fields):
    sheaf.call("AppendEvents", **event())
    sheaf.call(method, **fields(limit))
    error = error_of(sheaf.call, method, **fields(limit + 1))
    assert error.reason == "LIMIT_EXCEEDED"
    assert name in error.message
    assert f"{limit:,}" in error.message


def test_a_million_empty_writes_are_refused_unparsed(sheaf):
    payload = v1.WriteDocumentsRequest(writes=[{}]).SerializeToString() * 1_000_000
    # Nothing past the limit is looked at, so nonsense there changes nothing.
    error = error_of(limits.check_encoded, v1.WriteDocumentsRequest.DESCRIPTOR, payload + b"\xff")
    assert "10,000" in error.message
    assert reason_of(sheaf.call, "WriteDocuments", writes=[{}] * 100_000) == "LIMIT_EXCEEDED"
    assert reason_of(sheaf.call, "GetStatus") == "COLLECTION_NOT_FOUND"


def test_a_filter_sent_in_pieces_is_measured_whole():
    piece = v1.CollectContextRequest(filter={"tags": ["a"] * 60}).SerializeToString()
    limits.check_encoded(v1.CollectContextRequest.DESCRIPTOR, piece)
    assert "tags" in error_of(limits.check_encoded, v1.CollectContextRequest.DESCRIPTOR, piece * 2).message


def test_lists_inside_lists_are_bounded_together(sheaf):
    events = event(metadata={str(i): "" for i in range(600)})["events"] * 1000
    assert "values in all" in error_of(sheaf.call, "AppendEvents", session_id="s", events=events).message


def test_a_large_filter_is_not_saved_for_a_walk(sheaf):
    sheaf.write({"a.md": "An otter.", "b.md": "An otter."})
    assert reason_of(sheaf.batch, "otter", max_docs=1, filter={"tags": ["x" * 2_000_000]}) == "LIMIT_EXCEEDED"
