"""What a prompt keeps of a conversation's evidence: recalled for a question, and compressed without one."""

from __future__ import annotations

import bisect
from collections.abc import Iterator, Sequence
from itertools import islice
from statistics import fmean

from benchmarks.processes import Served
from benchmarks.recall.collecting import Mode
from benchmarks.recall.conversation_sets import CONVERSATION_SETS, Conversation, Message
from benchmarks.recall.measure import recall
from benchmarks.recall.prompting import session_of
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


def recall_row(
    served: Served, name: str, conversations: list[Conversation], *, peers: bool, models: bool
) -> list[str]:
    found: dict[Mode, list[float]] = {
        mode: [] for mode in (v1.RETRIEVAL_WORDS, v1.RETRIEVAL_HYBRID)[: 1 + models]
    }
    trimmed = []
    for conversation in conversations:
        trimmed += _recalls(conversation, _trimmed(conversation.messages, _MAX_TOKENS))
        with session_of(served, conversation.messages, vectors=models) as session:
            for mode, recalls in found.items():
                recalls += [
                    recall(q, session.prompt(_MAX_TOKENS, q.text, mode=mode)) for q in conversation.questions
                ]
    beside = [f"{fmean(trimmed):.3f}", _bm25_cell(conversations) if peers else ABSENT]
    (by_words, *hybrid), targets = map(fmean, found.values()), CONVERSATION_SETS[name].targets
    own = [
        against(by_words, targets[0]),
        *(against(mean, targets[1] or no_less_than(by_words)) for mean in hybrid),
    ]
    return [name, str(len(trimmed)), *beside, *own, *[ABSENT] * (not models)]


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


def _compression_cells(served: Served, stretches: list[Conversation], max_tokens: int) -> list[str]:
    kept: dict[str, list[float]] = {name: [] for name in ("Trimming", *_METHODS)}
    largest = 0
    for stretch in stretches:
        kept["Trimming"] += _recalls(stretch, _trimmed(stretch.messages, max_tokens))
        with session_of(served, stretch.messages) as session:
            for name, method in _METHODS.items():
                prompt = session.prompt(max_tokens, method=method)
                kept[name] += _recalls(stretch, prompt)
                largest = max(largest, counter(DEFAULT_TOKENIZER)(prompt))
    shares = [f"{fmean(recalls):.3f}" for recalls in kept.values()]
    return [f"{largest:,}", str(len(stretches)), str(len(kept["Trimming"])), *shares]


def compression_rows(served: Served, name: str, conversations: list[Conversation]) -> Iterator[list[str]]:
    for tokens, max_tokens in _COMPRESSIONS.items():
        stretches = [
            stretch
            for conversation in conversations
            for stretch in islice(_stretches(conversation, tokens), _STRETCHES_PER_CONVERSATION)
        ]
        yield [name, f"{tokens:,}", f"{max_tokens:,}", *_compression_cells(served, stretches, max_tokens)]


def print_compression(rows: list[list[str]]) -> None:
    print("Evidence that survives compression, with no query\n")
    sizes = ["Tokens", "Budget", "Largest view", "Conversations", "Questions"]
    print_table(["Set", *sizes, "Trimming", *_METHODS], rows)
