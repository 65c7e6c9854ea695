"""What a long loop costs with a provider's prefix cache, and what it still recalls at its end."""

from __future__ import annotations

import random
from bisect import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from statistics import fmean

from benchmarks.processes import Served
from benchmarks.recall.code_set import load_code
from benchmarks.recall.conversation_sets import CONVERSATION_SETS, Conversation
from benchmarks.recall.measure import Question, recall
from benchmarks.recall.prompting import SESSION_ID, Session, event_of, new_collection
from benchmarks.reporting import ABSENT, against, print_table, progress
from sheaf import v1
from sheaf.text.strings import to_json
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter
from sheaf_assembler.sessions.render.chat_templates import PLAIN

_CALLS, _MAX_TOKENS, _CACHED_PRICE = 200, 4000, 0.1
_PREFIX_TARGET, _USE_TARGET = 0.8, 0.7
_CONVERSATIONS = 5
_LINES_READ = 40
_STABLE, _RECALL, _SLIDING, _WHOLE = "Sheaf, stable", "Sheaf, default", "Sliding window", "Whole history"


@dataclass(frozen=True)
class Loop:
    # What is appended before each call of the model.
    steps: list[list[v1.Event]]
    questions: list[Question]


@dataclass
class _Meter:
    """Each call's prompt, in tokens, and how many of them the last prompt began with."""

    sizes: list[int] = field(default_factory=list)
    cached: list[int] = field(default_factory=list)
    recalls: list[float] = field(default_factory=list)
    last: str = ""

    def add(self, prompt: str) -> None:
        count = counter(DEFAULT_TOKENIZER)
        if self.last and prompt.startswith(self.last):
            # A message starts a token, so a whole history need not be counted again.
            self.cached.append(self.sizes[-1])
            self.sizes.append(self.sizes[-1] + count(prompt[len(self.last) :]))
        else:
            same = bisect(
                range(1, len(prompt) + 1), False, key=lambda n: not self.last.startswith(prompt[:n])
            )
            self.cached.append(count(prompt[:same]))
            self.sizes.append(count(prompt))
        self.last = prompt

    def cells(self, name: str, *, has_targets: bool) -> list[str]:
        pairs = list(zip(self.sizes, self.cached, strict=True))
        prefix, used = fmean(cached / size for size, cached in pairs), fmean(self.sizes) / _MAX_TOKENS
        return [
            against(prefix, _PREFIX_TARGET if has_targets else None),
            ABSENT if name == _WHOLE else against(used, _USE_TARGET if has_targets else None),
            f"{fmean(size - (1 - _CACHED_PRICE) * cached for size, cached in pairs):,.0f}",
            f"{fmean(self.recalls):.3f}" if self.recalls else ABSENT,
        ]


def _chat(conversation: Conversation) -> Loop:
    steps: list[list[v1.Event]] = [[]]
    for message in conversation.messages:
        steps[-1].append(event_of(message))
        if message.role == "user":
            steps.append([])
    steps = steps[:-1][:_CALLS]
    said = {event.content for step in steps for event in step}
    return Loop(
        steps,
        [asked for asked in conversation.questions if all(_is_in(gold, said) for gold in asked.evidence)],
    )


def _is_in(gold: str, said: set[str]) -> bool:
    return any(gold in text for text in said)


def _agent(package: str, data: Path) -> Loop:
    """For each question about a package, an agent reads a few stretches of its source, the last of them the answer."""
    files, questions = load_code(package, data / "code/questions.json")
    chance, sources = random.Random(0), sorted(path for path in files if path.endswith(".py") and files[path])
    steps: list[list[v1.Event]] = [[]]
    for question in questions:
        steps[-1].append(v1.Event(role="user", content=question.text))
        reads = [chance.choice(sources) for _ in range(_CALLS // len(questions) - 2)]
        for path in [*reads, question.source]:
            text, id = files[path], f"call_{len(steps)}"
            found = (
                text.find(question.evidence[0]) if path == question.source else chance.randrange(len(text))
            )
            first = text.count("\n", 0, found)
            call = v1.ToolCall(id=id, name="read", arguments=to_json({"path": path, "line": first + 1}))
            read = "\n".join(text.split("\n")[first : first + _LINES_READ])
            steps.append(
                [
                    v1.Event(role="assistant", tool_calls=[call]),
                    v1.Event(role="tool", tool_call_id=id, content=read),
                ]
            )
        steps.append([v1.Event(role="assistant", content=f"It is in {question.source}.")])
    return Loop(steps[:_CALLS], questions)


def _sliding(blocks: Sequence[tuple[str, int]]) -> str:
    """The newest messages that fit."""
    kept, left = [], _MAX_TOKENS
    for block, tokens in reversed(blocks):
        if (left := left - tokens) < 0 and kept:
            break
        kept.append(block)
    return "".join(reversed(kept))


def _run(served: Served, loop: Loop, meters: dict[str, _Meter]) -> None:
    blocks: list[tuple[str, int]] = []
    with new_collection(served) as name:
        session = Session(served, name)
        ways: dict[str, Callable[[str], str]] = {
            _STABLE: lambda query: session.prompt(_MAX_TOKENS, query, layout=v1.LAYOUT_STABLE),
            _RECALL: lambda query: session.prompt(_MAX_TOKENS, query),
            _SLIDING: lambda _: _sliding(blocks),
            _WHOLE: lambda _: "".join(block for block, _ in blocks),
        }
        for meter in meters.values():
            meter.last = ""
        for step in loop.steps:
            request = v1.AppendEventsRequest(collection=name, session_id=SESSION_ID, events=step)
            served.assembler.call(request, v1.AppendEventsResponse)
            blocks += [(block, counter(DEFAULT_TOKENIZER)(block)) for block in map(PLAIN.block, step)]
            for way, prompt in ways.items():
                meters[way].add(prompt(""))
        for way, prompt in ways.items():
            meters[way].recalls += [recall(question, prompt(question.text)) for question in loop.questions]


def _loops(data: Path) -> Iterator[tuple[str, list[Loop]]]:
    for name in ("locomo", "longmemeval"):
        loops = (loop for loop in map(_chat, CONVERSATION_SETS[name].load(data)) if len(loop.steps) == _CALLS)
        yield name, list(islice((loop for loop in loops if loop.questions), _CONVERSATIONS))
    yield "code", [_agent(package, data) for package in ("httpx", "click")]


def print_caching(served: Served, data: Path) -> None:
    rows = []
    for name, loops in _loops(data):
        progress(f"Measuring loops over {name}")
        meters = {way: _Meter() for way in (_STABLE, _RECALL, _SLIDING, _WHOLE)}
        for loop in loops:
            _run(served, loop, meters)
        new = meters[_WHOLE]
        added = fmean(size - cached for size, cached in zip(new.sizes, new.cached, strict=True))
        rows += [
            [name, f"{added:,.0f}", str(len(new.recalls)), way, *meter.cells(way, has_targets=way == _STABLE)]
            for way, meter in meters.items()
        ]
    print(f"{_CALLS} calls of a model in {_MAX_TOKENS:,} tokens, with a cached token at a tenth\n")
    print_table(
        ["Set", "New tokens a call", "Questions", "Prompt", "Prefix", "Budget used", "Cost a call", "Recall"],
        rows,
    )
