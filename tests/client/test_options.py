"""The client's typed keywords against the protos."""

import inspect
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

from sheaf import Client, Session, User, v1
from sheaf.client import options
from sheaf.contract.enums import enum_words

MESSAGES = {
    Client.collect: v1.CollectContextRequest,
    Client.find: v1.FindCandidatesRequest,
    Client.load_memory: v1.LoadMemoryRequest,
    Client.read: v1.ReadDocumentRequest,
    Client.search: v1.SearchTextRequest,
    Client.status: v1.GetStatusRequest,
    Client.validate: v1.ValidateRequest,
    Client.retrieve: v1.RetrieveRequest,
    Client.sessions: v1.ListSessionsRequest,
    Session.prompt: v1.BuildPromptRequest,
    Session.messages: v1.BuildPromptRequest,
    Session.anthropic_messages: v1.BuildPromptRequest,
    Session.responses_input: v1.BuildPromptRequest,
    Session.gemini_contents: v1.BuildPromptRequest,
    Session.describe: v1.DescribeContextRequest,
    Session.events: v1.ListEventsRequest,
    Session.read: v1.ReadEventRequest,
    Session.compact: v1.CompactSessionRequest,
    Session.update: v1.UpdateSessionRequest,
    User.put_fact: v1.PutFactRequest,
    User.facts: v1.ListFactsRequest,
    User.delete_fact: v1.DeleteFactRequest,
}


def keywords_of(method):
    hints, keywords = get_type_hints(method), {}
    for name, parameter in list(inspect.signature(method).parameters.items())[1:]:
        is_rest = parameter.kind == parameter.VAR_KEYWORD
        keywords |= get_type_hints(get_args(hints[name])[0]) if is_rest else {name: hints[name]}
    return keywords


def words_in(hint):
    if get_origin(hint) is Literal:
        return set(get_args(hint))
    return {word for inner in get_args(hint) for word in words_in(inner)}


@pytest.mark.parametrize("method", MESSAGES, ids=lambda method: method.__qualname__)
def test_a_method_names_exactly_its_requests_fields_and_enum_words(method):
    assert {name: words_in(hint) for name, hint in keywords_of(method).items() if name != "cache"} == {
        field.name: set(enum_words(field.enum_type) if field.enum_type else ())
        for field in MESSAGES[method].DESCRIPTOR.fields
        if field.name not in ("collection", "user_id" if method in vars(User).values() else "session_id")
    }


def test_a_filter_and_an_event_name_exactly_their_fields():
    assert set(options.FilterFields.__annotations__) == set(v1.Filter.DESCRIPTOR.fields_by_name)
    given = keywords_of(Session.add_assistant) | keywords_of(Session.add_tool)
    assert set(given) == set(v1.Event.DESCRIPTOR.fields_by_name) - {
        "role",
        "sequence",
        "truncated",
        "forgotten",
    }
