"""What a prompt keeps of a conversation's evidence: recalled for a question, and compressed without one."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean

from benchmarks.processes import Served, await_vectors
from benchmarks.recall.collecting import Mode
from benchmarks.recall.conversation_sets import CONVERSATION_SETS, Conversation, Message
from benchmarks.recall.measure import recall
from benchmarks.recall.prompting import Session, append_chats, new_collection, session_of
from benchmarks.reporting import ABSENT, against, no_less_than, print_table
from sheaf import v1
from sheaf_assembler.budget.tokenizers import DEFAULT_TOKENIZER, counter

_MAX_TOKENS = 2000
# A conversation's tokens, and the most that its view may have.
_COMPRESSIONS = {2000: 800, 4000: 1200, 8000: 1800}
_METHODS = {
    "Simple": v1.SUMMARY_METHOD_SIMPLE,
    "Smart": v1.SUMMARY_METHOD_SMART,
    "Extractive": v1.SUMMARY_METHOD_EXTRACTIVE,
}
_STRETCHES_PER_CONVERSATION = 2
# What recall may lose when a conversation's chats are separate sessions.
_LOSS_APART = 0.03
# The default method, with all of the budget allowed for its summary, and how many times trimming's recall it must keep.
_FULL = "Extractive, all summary"
_TIMES_TRIMMING = {("locomo", 8000): 1.6, ("qmsum", 8000): 1.0}


def _trimmed(messages: Sequence[Message], max_tokens: int) -> str:
    """The end of a conversation. Its oldest message is cut, so that trimming loses none of its budget."""
    count, text = counter(DEFAULT_TOKENIZER), "".join(message.line for message in messages)
    kept = bisect.bisect(range(1, len(text) + 1), max_tokens, key=lambda chars: count(text[-chars:]))
    return text[len(text) - kept :]


def _recalls(conversation: Conversation, context: str) -> list[float]:
    return [recall(question, context) for question in conversation.questions]


def _bm25_cell(conversations: list[Conversation]) -> str:
    from benchmarks.recall.peers import message_recall

    return f"{message_recall(conversations, _MAX_TOKENS):.3f}"


def _in_one_session(served: Served, conversations: list[Conversation], *, vectors: bool) -> Iterator[Session]:
    for conversation in conversations:
        with session_of(served, conversation.messages, vectors=vectors) as session:
            yield session


def _in_sessions_of_users(
    served: Served, conversations: list[Conversation], *, vectors: bool
) -> Iterator[Session]:
    """Each conversation is one user's, and all share a collection."""
    with new_collection(served) as name:
        newest = [
            append_chats(served, name, f"user{n}", each.messages) for n, each in enumerate(conversations)
        ]
        if vectors:
            await_vectors(served, name)
        yield from newest


def _means(sessions: Iterator[Session], conversations: list[Conversation], *, models: bool) -> list[float]:
    """By words, and then with a model."""
    found: dict[Mode, list[float]] = {
        mode: [] for mode in (v1.RETRIEVAL_WORDS, v1.RETRIEVAL_HYBRID)[: 1 + models]
    }
    for session, conversation in zip(sessions, conversations, strict=True):
        for mode, recalls in found.items():
            recalls += [
                recall(q, session.prompt(_MAX_TOKENS, q.text, mode=mode)) for q in conversation.questions
            ]
    return list(map(fmean, found.values()))


def recall_rows(
    served: Served, name: str, conversations: list[Conversation], *, peers: bool, models: bool
) -> Iterator[list[str]]:
    source, missing = CONVERSATION_SETS[name], [ABSENT] * (not models)
    trimmed = [
        share for each in conversations for share in _recalls(each, _trimmed(each.messages, _MAX_TOKENS))
    ]
    beside = [str(len(trimmed)), f"{fmean(trimmed):.3f}", _bm25_cell(conversations) if peers else ABSENT]
    means = _means(_in_one_session(served, conversations, vectors=models), conversations, models=models)
    targets = (source.targets[0], source.targets[1] or no_less_than(means[0]))
    yield [name, *beside, *map(against, means, targets), *missing]
    if source.has_chats:
        apart = _means(
            _in_sessions_of_users(served, conversations, vectors=models), conversations, models=models
        )
        cells = [
            against(mean, round(whole - _LOSS_APART, 3)) for mean, whole in zip(apart, means, strict=True)
        ]
        yield [f"{name}, as users' sessions", *beside, *cells, *missing]


def print_recall(rows: list[list[str]]) -> None:
    print(f"Evidence recall from conversations in {_MAX_TOKENS:,} tokens\n")
    print_table(["Set", "Questions", "Trimming", "BM25 over messages", "Sheaf, words", "Sheaf, hybrid"], rows)


def _stretches(conversation: Conversation, tokens: int) -> Iterator[Conversation]:
    """Runs of messages that just reach `tokens`, each with the questions whose evidence is all inside it."""
    count, messages, size = counter(DEFAULT_TOKENIZER), [], 0
    for message in conversation.messages:
        messages.append(message)
        if (size := size + count(message.line)) >= tokens:
            said = {message.content for message in messages}
            if questions := [asked for asked in conversation.questions if said.issuperset(asked.evidence)]:
                yield Conversation(messages, questions)
            messages, size = [], 0


def _compression_cells(
    served: Served, stretches: list[Conversation], max_tokens: int, times: float | None
) -> list[str]:
    kept: dict[str, list[float]] = {name: [] for name in ("Trimming", *_METHODS, _FULL)}
    largest = 0
    for stretch in stretches:
        kept["Trimming"] += _recalls(stretch, _trimmed(stretch.messages, max_tokens))
        with session_of(served, stretch.messages) as session:
            prompts = {name: session.prompt(max_tokens, method=method) for name, method in _METHODS.items()}
            prompts[_FULL] = session.prompt(max_tokens, max_summary_tokens=max_tokens)
            for name, prompt in prompts.items():
                kept[name] += _recalls(stretch, prompt)
                largest = max(largest, counter(DEFAULT_TOKENIZER)(prompt))
    shares = [f"{fmean(recalls):.3f}" for recalls in kept.values()]
    shares[-1] = against(fmean(kept[_FULL]), times and round(times * fmean(kept["Trimming"]), 3))
    return [f"{largest:,}", str(len(stretches)), str(len(kept["Trimming"])), *shares]


def compression_rows(served: Served, name: str, conversations: list[Conversation]) -> Iterator[list[str]]:
    for tokens, max_tokens in _COMPRESSIONS.items():
        stretches = [
            stretch
            for conversation in conversations
            for stretch in islice(_stretches(conversation, tokens), _STRETCHES_PER_CONVERSATION)
        ]
        cells = _compression_cells(served, stretches, max_tokens, _TIMES_TRIMMING.get((name, tokens)))
        yield [name, f"{tokens:,}", f"{max_tokens:,}", *cells]


def print_compression(rows: list[list[str]]) -> None:
    print("Evidence that survives compression, with no query\n")
    sizes = ["Tokens", "Budget", "Largest view", "Conversations", "Questions"]
    print_table(["Set", *sizes, "Trimming", *_METHODS, _FULL], rows)
