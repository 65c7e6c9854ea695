"""Every list and string of a request has a limit, which is checked before any work."""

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
    events = [v1.Event(role="user", content="Hello", metadata={str(i): "" for i in range(600)})] * 1000
    assert "values in all" in error_of(sheaf.call, "AppendEvents", session_id="s", events=events).message


def test_a_large_filter_is_not_saved_for_a_walk(sheaf):
    sheaf.write({"a.md": "An otter.", "b.md": "An otter."})
    assert reason_of(sheaf.batch, "otter", max_docs=1, filter={"tags": ["x" * 2_000_000]}) == "LIMIT_EXCEEDED"
