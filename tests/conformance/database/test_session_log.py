"""A session's log: appending, paging, reading, settings and deletion."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from sheaf import v1
from tests.support.conversations import Session, calling, chat, event, result
from tests.support.harness import reason_of
from tests.support.measures import chars, json_of


def numbered(count):
    return [
        event(("user", "assistant")[n % 2], f"message {n} " * (n % 7 * 5 + 1), wake_id=f"run{n % 3}")
        for n in range(1, count + 1)
    ]


def sequences(events):
    return [logged.sequence for logged in events]


def test_an_event_reads_back_as_it_was_given(sheaf):
    given = calling("t1", arguments='{"q": "수달"}')
    given.MergeFrom(v1.Event(event_id="e", name="Scout", content="a\r\n🧭\0", wake_id="w", raw_json="[{}]"))
    given.metadata["k"] = "v"
    given.create_time.FromSeconds(86_400)
    (stored,) = Session(sheaf, [given]).events()
    given.sequence = 1
    assert stored == given


def test_a_retry_adds_nothing_and_a_conflict_undoes_the_whole_append(sheaf):
    first, second = event("user", "one", event_id="a"), event("user", "two", event_id="b")
    session = Session(sheaf, [first])
    assert session.append(second, first, second) == [2, 1, 2]
    clash = [event("user", "three"), event("user", "other", event_id="a")]
    assert reason_of(session.append, *clash) == "EVENT_CONFLICT"
    assert session.append(event("user", "three")) == [3]
    assert Session(sheaf, id="another").append(clash[1]) == [1]


@pytest.mark.parametrize(
    ("events", "reason"),
    [
        ([event("wizard", "x")], "INVALID_ARGUMENT"),
        ([event("user", raw_json="{")], "INVALID_ARGUMENT"),
        ([event("user", tool_calls=calling("t").tool_calls)], "INVALID_ARGUMENT"),
        ([event("user", "x" * (2**20 + 1))], "LIMIT_EXCEEDED"),
        ([event("user", "x")] * 1000, "LIMIT_EXCEEDED"),
    ],
)
def test_a_refused_append_stores_nothing(sheaf, events, reason):
    session = Session(sheaf, [event("user", "kept")])
    assert reason_of(session.append, event("user", "fine"), *events) == reason
    assert [logged.content for logged in session.events()] == ["kept"]


def test_concurrent_writers_on_two_servers_get_gapless_sequences(start, tmp_path):
    with start(tmp_path) as one, start(tmp_path) as two, ThreadPoolExecutor(6) as pool:

        def write(writer):
            session = Session((one, two)[writer % 2])
            pairs = [[event("user", f"{writer}.{n}"), event("assistant", "noted")] for n in range(10)]
            session.append(event("system", "sent by all", event_id="shared"))
            return {pair[0].content: session.append(*pair) for pair in pairs}

        given = {text: pair for written in pool.map(write, range(6)) for text, pair in written.items()}
        stored = Session(one).events()
    assert sequences(stored) == list(range(1, 122))
    assert all(stored[a - 1].content == text and b == a + 1 for text, (a, b) in given.items())


@pytest.mark.parametrize("sizes", [{}, {"page_size": 1}, {"page_size": 7}, {"max_chars": 900}])
@pytest.mark.parametrize("only", [{}, {"roles": ["user"]}, {"wake_id": "run1"}])
def test_paging_skips_nothing_in_any_direction(sheaf, sizes, only):
    session = Session(sheaf, numbered(30))
    wanted = [
        n
        for n in range(1, 31)
        if ("roles" not in only or n % 2 == 0) and ("wake_id" not in only or n % 3 == 1)
    ]
    asked = sizes | only
    assert sequences(session.events(**asked)) == wanted
    assert sequences(session.events(after_sequence=22, **asked)) == [n for n in wanted if n > 22]
    between = session.events(after_sequence=0, before_sequence=9, **asked)
    assert sequences(between) == [n for n in wanted if n < 9]
    pages = session.pages(before_sequence=28, **asked)
    assert [n for page in pages[::-1] for n in sequences(page.events)] == [n for n in wanted if n < 28]
    assert {page.page.total for page in pages} == {sum(n < 28 for n in wanted)}
    assert all(chars(json_of(page)) <= sizes.get("max_chars", 100_000) for page in pages)
    for centre in (1, 16, 29, 30):
        around = sequences(session.events(around_sequence=centre, **asked))
        assert around == wanted[-len(around) :]
        assert set(around) >= {n for n in wanted if n >= centre}


def test_around_centres_the_first_page(sheaf):
    page = Session(sheaf, numbered(30)).call("ListEvents", around_sequence=15, page_size=5)
    assert sequences(page.events) == [13, 14, 15, 16, 17]


def test_a_huge_event_is_marked_in_a_list_and_read_whole_by_pages(sheaf):
    text = "수달\x01🧭\r\n" * 40_000
    session = Session(sheaf, [calling("t", arguments=json.dumps([text[:99_000]])), result("t", text)])
    pages = session.pages()
    assert [logged.truncated for page in pages for logged in page.events] == [True, True]
    reads = [session.call("ReadEvent", sequence=2, max_chars=10**6)]
    while cursor := reads[-1].next_cursor:
        reads.append(sheaf.call("ReadEvent", cursor=cursor))
    assert "".join(read.content for read in reads) == text
    assert all(len(json_of(reply).encode()) <= 256 << 10 for reply in pages + reads)


def test_what_is_missing_is_named(sheaf):
    session = Session(sheaf, numbered(2))
    assert reason_of(session.call, "ReadEvent", sequence=3) == "EVENT_NOT_FOUND"
    assert reason_of(session.call, "ListEvents", around_sequence=3) == "EVENT_NOT_FOUND"
    for method in ("ListEvents", "BuildPrompt", "GetSession", "CompactSession", "DeleteSession"):
        assert reason_of(sheaf.call, method, session_id="other") == "SESSION_NOT_FOUND"


def test_an_update_changes_only_what_it_sets_and_a_request_overrides_it(sheaf):
    session = Session(sheaf, chat(20))
    session.call("UpdateSession", max_tokens=300, enable_summarization=False)
    session.call("UpdateSession", max_turns=3)
    settings = session.call("GetSession").settings
    assert (settings.max_tokens, settings.max_turns, settings.enable_summarization) == (300, 3, False)
    assert (settings.summary_threshold, settings.max_summary_tokens) == (0.8, 500)
    assert session.prompt().token_count <= 300 < session.prompt(900).token_count
    assert reason_of(session.call, "UpdateSession", max_tokens=-1) == "INVALID_ARGUMENT"


def test_sessions_are_listed_by_id(sheaf):
    for id in ("회의", "b", "a"):
        Session(sheaf, numbered(2), id)
    first = sheaf.call("ListSessions", page_size=2)
    last = sheaf.call("ListSessions", cursor=first.page.next_cursor)
    assert [info.session_id for info in (*first.sessions, *last.sessions)] == ["a", "b", "회의"]
    assert not last.page.next_cursor


def test_a_cursor_does_not_outlive_its_session(sheaf):
    session = Session(sheaf, numbered(5))
    cursor = session.call("ListEvents", page_size=2).page.next_cursor
    session.call("DeleteSession")
    assert session.append(*numbered(5))[0] == 1
    assert reason_of(sheaf.call, "ListEvents", cursor=cursor) == "TOKEN_STALE"
