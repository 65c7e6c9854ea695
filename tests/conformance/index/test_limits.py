"""Neither the database nor the index refuses a request that is at one of its limits."""

import pytest

from sheaf import v1
from tests.support.harness import error_of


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
