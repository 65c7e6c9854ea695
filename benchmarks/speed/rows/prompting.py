"""How long a prompt takes to build, and whether that follows a session's length or the number of users."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from statistics import median

from benchmarks.processes import BenchmarkError, serve
from benchmarks.recall.conversation_sets import Message
from benchmarks.recall.prompting import Session, append, append_chats, new_collection, session_of
from benchmarks.speed.echo import beside_the_echo
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import milliseconds_each, percentile
from benchmarks.speed.workbench import Workbench
from sheaf import v1
from sheaf.text.encoding import decode

_SHORT, _LONG = 1000, 10_000
_MAX_TOKENS = 2000
_MESSAGE_CHARS = range(60, 600)
_CALLS = 100
# After its first view, a server takes about half as long to give the long session an index of its own.
SETTLING_SECONDS = 30
_FEW_USERS, _MANY_USERS = 100, 10_000
# In two sessions.
_USER_MESSAGES = 40


def messages_of(bench: Workbench) -> list[Message]:
    """The corpus's paragraphs, spoken in turn."""
    paragraphs = [
        paragraph
        for content in bench.corpus.files.values()
        for paragraph in decode(content).text.split("\n\n")
        if len(paragraph) in _MESSAGE_CHARS
    ]
    if not paragraphs:
        raise BenchmarkError("the corpus has no paragraph of a message's length")
    spoken = zip(cycle(("user", "assistant")), cycle(paragraphs))
    return [Message(role, "", text) for role, text in islice(spoken, _LONG)]


def turns_of(messages: list[Message]) -> list[list[Message]]:
    """Each is the assistant's reply, and the user's next message."""
    return [messages[at : at + 2] for at in range(1, 2 * _CALLS, 2)]


def view(
    session: Session, query: str = "", layout: v1.Layout.ValueType = v1.LAYOUT_UNSPECIFIED
) -> v1.BuildPromptResponse:
    request = v1.BuildPromptRequest(
        collection=session.collection,
        session_id=session.id,
        max_tokens=_MAX_TOKENS,
        query=query,
        layout=layout,
    )
    return session.served.assembler.call(request, v1.BuildPromptResponse)


def prompt(bench: Workbench) -> Iterator[Result]:
    messages = messages_of(bench)
    with (
        serve(bench.new_folder()) as served,
        # Both end alike, so that only their length differs.
        session_of(served, messages[-_SHORT:]) as short,
        session_of(served, messages) as long,
    ):
        for session in (short, long):
            milliseconds_each(partial(view, session), bench.warm_up_queries)
        time.sleep(SETTLING_SECONDS)
        for what, queries in (("with a query", bench.corpus.queries[:_CALLS]), ("with none", [""] * _CALLS)):
            name = f"BuildPrompt on {_LONG:,} events, {what}, median"
            yield _compared(name, f"on {_SHORT:,}", [(short, long, query) for query in queries], at_most=2)
        size = view(long, bench.unasked_queries[-1]).ByteSize()
        times, echo = beside_the_echo(
            partial(milliseconds_each, partial(view, long)), bench.corpus.queries, size
        )
        figures = median(times), "two-hop echo", echo
        yield Result("BuildPrompt with a query, p50", *figures, "ms", Target("at most", 10))

        def one_turn_later(turns: Sequence[list[Message]]) -> list[float]:
            times = []
            for turn in turns:
                append(served, long.collection, long.id, turn)
                times += milliseconds_each(partial(view, layout=v1.LAYOUT_STABLE), [long])
            return times

        size = view(long, layout=v1.LAYOUT_STABLE).ByteSize()
        times, echo = beside_the_echo(one_turn_later, turns_of(messages), size)
        figures = median(times), "two-hop echo", echo
        yield Result(
            "BuildPrompt with the stable layout, one turn later, p50", *figures, "ms", Target("at most", 6)
        )


def users(bench: Workbench) -> Iterator[Result]:
    """Every user has said as much, and the same ones are asked about, each for the first time and then again."""
    messages, queries = messages_of(bench), bench.corpus.queries[:_CALLS]
    with serve(bench.new_folder()) as served, new_collection(served) as many, new_collection(served) as few:

        def add(collection: str, user: int) -> Session:
            first = user * _USER_MESSAGES % (len(messages) - _USER_MESSAGES)
            said = messages[first : first + _USER_MESSAGES]
            chats = (message._replace(chat=2 * n // _USER_MESSAGES) for n, message in enumerate(said))
            return append_chats(served, collection, f"user{user}", chats)

        crowd = [add(many, user) for user in range(_MANY_USERS)]
        step = _MANY_USERS // _FEW_USERS
        pairs = [(add(few, user), crowd[user]) for user in range(0, _MANY_USERS, step)]
        milliseconds_each(partial(view, crowd[1]), bench.warm_up_queries)
        for what in ("first view", "later view"):
            name = f"BuildPrompt for one of {_MANY_USERS:,} users, {what}, median"
            calls = [(*pair, query) for pair, query in zip(pairs, cycle(queries))]
            yield _compared(name, f"of {_FEW_USERS:,}", calls, at_most=1.5)


def _compared(name: str, beside: str, calls: list[tuple[Session, Session, str]], *, at_most: float) -> Result:
    """Asks the small and the large in turn, so that a change in the machine's load falls on both."""
    times = [
        milliseconds_each(partial(view, session), [query])[0]
        for small, large, query in calls
        for session in (small, large)
    ]
    return Result(
        name,
        percentile(times[1::2], 50),
        beside,
        percentile(times[::2], 50),
        "ms",
        Target("at most", at_most),
    )
