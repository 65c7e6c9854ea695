"""Whether the time to build a prompt follows a session's length."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice

from benchmarks.processes import BenchmarkError, serve
from benchmarks.recall.conversation_sets import Message
from benchmarks.recall.prompting import session_of
from benchmarks.speed.results import Result, Target
from benchmarks.speed.timing import milliseconds_each, percentile
from benchmarks.speed.workbench import Workbench
from sheaf.text.encoding import decode

_SHORT, _LONG = 1000, 10_000
_MAX_TOKENS = 2000
_MESSAGE_CHARS = range(60, 600)
_CALLS = 100


def _messages(bench: Workbench) -> list[Message]:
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


def prompt(bench: Workbench) -> Iterator[Result]:
    messages = _messages(bench)
    with (
        serve(bench.new_folder()) as served,
        # Both end alike, so that only their length differs.
        session_of(served, messages[-_SHORT:]) as short,
        session_of(served, messages) as long,
    ):
        calls = [partial(session.prompt, _MAX_TOKENS) for session in (short, long)]
        for call in calls:
            milliseconds_each(call, bench.warm_up_queries)
        for what, queries in (("with a query", bench.corpus.queries[:_CALLS]), ("with none", [""] * _CALLS)):
            # In turn, so that a change in the machine's load falls on both.
            times = [milliseconds_each(call, [query])[0] for query in queries for call in calls]
            yield Result(
                f"BuildPrompt on {_LONG:,} events, {what}, median",
                percentile(times[1::2], 50),
                f"on {_SHORT:,}",
                percentile(times[::2], 50),
                "ms",
                Target("at most", 2),
            )
